package discord

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bwmarrin/discordgo"

	"hermes/internal/surface/gateway/discord/discordtest"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/surface/gateway/platform/platformtest"
)

type said = platformtest.Said

func TestConformance(t *testing.T) {
	platformtest.Run(t, func(t testing.TB) platformtest.Service { return discordtest.New(t) }, New)
}

func open(t *testing.T, env ...string) (*discordtest.Server, *platformtest.Bot) {
	server := discordtest.New(t)
	bot := platformtest.NewBot(t, New, append(server.Env(), env...)...)
	bot.Adapter.(*adapter).commands = []platform.Command{{Name: "new"}, {Name: "set-home", Help: strings.Repeat("long ", 100)}, {Name: "Not valid"}}
	return server, bot
}

func send(t *testing.T, bot platform.Adapter, to platform.Target, out platform.Outgoing) string {
	t.Helper()
	id, err := bot.Send(t.Context(), to, out)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func text(s string) platform.Outgoing { return platform.Outgoing{Piece: platform.Piece{Markup: s}} }

func TestFormat(t *testing.T) {
	_, bot := open(t)
	for markdown, want := range map[string]string{
		"a_b 2 * 3 ||x|| https://x.test/a_b": `a\_b 2 \* 3 \|\|x\|\| https://x.test/a_b`,
		"#### *T*\n> q\n> r":                 "### *T*\n\n> q\n> r",
		"\\# no\n-# small":                   "\\# no\n\\-# small",
		"[a](https://x.test) ``b`c``":        "[a](https://x.test) ``b\u200b`\u200bc``",
	} {
		if got := bot.Format(markdown)[0].Markup; got != want {
			t.Errorf("%q gives %q, want %q", markdown, got, want)
		}
	}
}

func TestWhatCountsAsAddressed(t *testing.T) {
	server, bot := open(t)
	server.SetRoles("7", "70")
	bot.Start()
	for _, c := range []struct {
		change       func(*discordgo.Message)
		text, quoted string
		addressed    bool
	}{
		{func(m *discordgo.Message) { m.Content, m.MentionRoles = "<@&901> /new", []string{discordtest.BotRole} }, "/new", "", true},
		{func(m *discordgo.Message) { m.Content, m.MentionEveryone = "@everyone hi", true }, "@everyone hi", "", false},
		{func(m *discordgo.Message) {
			m.Type, m.ReferencedMessage = discordgo.MessageTypeReply, &discordgo.Message{Content: "No.", Author: &discordgo.User{ID: discordtest.BotID}}
		}, "hi", "No.", true},
	} {
		server.SayWith(said{User: "7", Group: "50", Text: "a notice"}, func(m *discordgo.Message) { m.Type = discordgo.MessageTypeThreadCreated })
		server.SayWith(said{User: "7", Group: "50", Text: "hi"}, c.change)
		if m := bot.Next(); m.Text != c.text || m.Quoted != c.quoted || m.Addressed != c.addressed || m.OpensThread != c.addressed || !slices.Equal(m.From.Roles, []string{"70"}) {
			t.Errorf("got %+v, want %q", m, c.text)
		}
	}
}

func TestAMentionOpensAThread(t *testing.T) {
	for _, allowed := range []bool{true, false} {
		server, bot := open(t)
		server.SetFaults(discordtest.Faults{NoThreads: !allowed})
		bot.Start()
		server.Say(said{User: "7", Group: "50", Text: "why is it slow", Mention: true})
		m := bot.Next()
		id := send(t, bot, m.At, text("one"))
		later := platformtest.NewBot(t, New, server.Env()...)
		if err := later.Edit(t.Context(), m.At, id, text("edited")); err != nil {
			t.Fatal(err)
		}
		send(t, later, m.At, text("two"))
		thread := map[bool]string{true: m.ID}[allowed]
		if shown := server.Shown("50"); !m.OpensThread || len(shown) != 2 || shown[0].Text != "edited" || shown[0].Thread != thread || shown[1].Thread != thread {
			t.Errorf("%+v is answered by %+v", m, shown)
		}
		if made := server.Requests("threads$"); allowed && made[0].Body != `{"name":"why is it slow"}` {
			t.Errorf("got %v", made)
		}
		if _, err := bot.Send(t.Context(), platform.Target{Chat: "50", Thread: "404"}, text("private")); !isRefusal(err) {
			t.Errorf("a deleted thread gives %v", err)
		}
	}
	for _, setting := range []string{"DISCORD_AUTO_THREAD=false", "DISCORD_NO_THREAD_CHANNELS=49,50", "DISCORD_FREE_RESPONSE_CHANNELS=50"} {
		server, bot := open(t, setting)
		bot.Start()
		server.Say(said{User: "7", Group: "50", Text: "hi", Mention: true})
		if m := bot.Next(); m.OpensThread || m.At.Thread != "" {
			t.Errorf("%s: got %+v", setting, m)
		}
	}
}

func TestMentionsAreOffAndRepeatsDropped(t *testing.T) {
	for setting, want := range map[string]string{"": `["users"]`, "DISCORD_ALLOW_MENTION_EVERYONE=true": `["users","everyone"]`, "DISCORD_ALLOW_MENTION_ROLES=true": `["users","roles"]`} {
		server, bot := open(t, setting)
		to, out := platform.Target{Chat: server.ChatID("7", "50")}, text("@everyone")
		out.Key, out.ReplyTo = strings.Repeat("k", 40), "404"
		id := send(t, bot, to, out)
		if again := send(t, bot, to, out); again != id || bot.Edit(t.Context(), to, id, out) != nil {
			t.Errorf("the repeat is %s, not %s, or cannot be edited", again, id)
		}
		for _, request := range server.Requests("messages") {
			if !strings.Contains(request.Body, `"allowed_mentions":{"parse":`+want) {
				t.Errorf("%q: sent %v", setting, request)
			}
		}
	}
}

func TestSlashCommands(t *testing.T) {
	server, bot := open(t)
	stop := bot.Start()
	for range 2 {
		server.Slash("set-home", said{User: "7", Group: "50", Thread: "60", Text: "a b"})
		if m := bot.Next(); m.Text != "/set-home a b" || !m.Addressed || m.From.ID != "7" || m.At != (platform.Target{Chat: "50", Thread: "60"}) {
			t.Errorf("got %+v", m)
		}
		bot.Await("the answer", func() bool { return len(server.Requests("callback")) == len(bot.Log().Messages) })
		stop()
		stop = bot.Start()
	}
	if set := server.Requests("commands"); len(set) != 1 || !strings.Contains(set[0].Body, `"set-home"`) {
		t.Errorf("got %v", set)
	}
}

func TestCatchingUp(t *testing.T) {
	server, bot := open(t, "DISCORD_ALLOWED_ROLES=70")
	server.SetRoles("7", "70")
	server.Past(said{User: "7", Group: "50", Text: "old", Mention: true})
	stop := bot.Start()
	server.Say(said{User: "7", Group: "51", Text: "live"})
	if m := bot.Next(); m.Text != "live" {
		t.Fatalf("the first start replayed %+v", m)
	}
	stop()
	const missed = 2*page + 5
	for i := range missed {
		server.Say(said{User: "7", Group: "50", Text: fmt.Sprint(i)})
	}
	server.Say(said{User: "7", Group: "51", Thread: "60", Text: "in a new thread"})
	bot.Adapter = platformtest.NewBot(t, New, append(server.Env(), "DISCORD_ALLOWED_ROLES=70")...).Adapter
	bot.Start()
	server.Say(said{User: "7", Group: "50", Text: "live again"})
	for i := range missed {
		if m := bot.Next(); m.Text != fmt.Sprint(i) || m.ChatType != platform.Group || !slices.Equal(m.From.Roles, []string{"70"}) {
			t.Fatalf("message %d is %+v", i, m)
		}
	}
	if last := []string{bot.Next().Text, bot.Next().Text}; !slices.Contains(last, "in a new thread") || !slices.Contains(last, "live again") {
		t.Errorf("got %q", last)
	}
}

func TestADroppedConnection(t *testing.T) {
	server, bot := open(t)
	bot.Start()
	server.Drop(true)
	server.Say(said{User: "7", Text: "replayed"})
	if m := bot.Next(); m.Text != "replayed" || server.Counts().Identifies != 1 || server.Counts().Resumes == 0 {
		t.Errorf("got %+v after %+v", m, server.Counts())
	}
	bot.Change(func(log *platformtest.BotLog) { log.Failures = 3 }) // which must not cost a login each
	server.Drop(false)
	server.Say(said{User: "7", Text: "from history"})
	if m := bot.Next(); m.Text != "from history" || server.Counts().Identifies != 2 {
		t.Errorf("got %+v after %+v", m, server.Counts())
	}
}

func TestHeartbeats(t *testing.T) {
	server, bot := open(t)
	server.SetFaults(discordtest.Faults{Heartbeat: 50 * time.Millisecond})
	bot.Start()
	bot.Await("answered heartbeats", func() bool {
		contacts, counts := bot.Log().Contacts, server.Counts()
		return contacts > counts.Identifies+counts.Resumes+1
	})
	server.SetFaults(discordtest.Faults{Heartbeat: 50 * time.Millisecond, Deaf: true})
	before := server.Counts().Resumes
	bot.Await("a new connection", func() bool { return server.Counts().Resumes > before })
}

func TestABadSetUpIsExplained(t *testing.T) {
	for want, c := range map[string]struct {
		faults  discordtest.Faults
		setting string
	}{
		"Message Content Intent":        {faults: discordtest.Faults{NoIntent: true}},
		"logins":                        {faults: discordtest.Faults{NoLogins: true}},
		"DISCORD_BOT_TOKEN was refused": {setting: "DISCORD_BOT_TOKEN=wrong"},
	} {
		server, bot := open(t, c.setting)
		server.SetFaults(c.faults)
		if err := bot.Run(t.Context(), bot); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFileLimits(t *testing.T) {
	server, bot := open(t, "DISCORD_MAX_ATTACHMENT_BYTES=3")
	bot.Start()
	server.Say(said{User: "7", FileName: "a.txt", FileData: []byte("four")})
	m := bot.Next()
	_, down := bot.Download(t.Context(), m.Attachments[0])
	if up := bot.SendFile(t.Context(), m.At, platform.File{Name: "a.zip", Data: make([]byte, 11<<20)}); !isRefusal(down) || !isRefusal(up) {
		t.Errorf("got %v", errors.Join(down, up))
	}
}

func TestWorking(t *testing.T) {
	server, bot := open(t)
	bot.Start()
	server.Say(said{User: "7", Group: "50", Text: "hi", Mention: true})
	m := bot.Next()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go bot.Working(ctx, m.At, m.ID)
	bot.Await("typing and a reaction", func() bool { return len(server.Requests("50/typing|PUT.*👀")) >= 2 })
	cancel()
	bot.Await("the reaction to go", func() bool { return len(server.Requests("DELETE.*👀")) == 1 })
}

func TestBothHalvesUseTheProxy(t *testing.T) {
	platformtest.ThroughProxy(t, New, discordtest.New(t))
}
