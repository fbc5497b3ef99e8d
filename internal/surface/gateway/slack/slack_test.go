package slack_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/slackevents"
	"github.com/slack-go/slack/socketmode"

	"hermes/internal/surface/gateway/platform"
	"hermes/internal/surface/gateway/platform/platformtest"
	"hermes/internal/surface/gateway/slack"
	"hermes/internal/surface/gateway/slack/slacktest"
)

type said = platformtest.Said

func setUp(t *testing.T, env ...string) (*slacktest.Server, *platformtest.Bot) {
	t.Parallel()
	server := slacktest.New()
	server.SetRate(0, 0)
	t.Cleanup(server.Close)
	return server, platformtest.NewBot(t, slack.New, append(server.Env(), env...)...)
}

func TestBasics(t *testing.T) {
	t.Parallel()
	platformtest.Basics(t, slack.New, func() platformtest.Acknowledging {
		server := slacktest.New()
		server.SetRate(0, 0)
		return server
	})
}

func TestAMentionOpensAThread(t *testing.T) {
	server, bot := setUp(t, "SLACK_REPLY_BROADCAST=true")
	bot.Start()
	server.Say(said{User: "1", Group: "5", Text: "is a < b && c?", Mention: true})
	first := bot.Next()
	if first.Text != "is a < b && c?" || !first.Addressed || !first.OpensThread || first.At != (platform.Target{Chat: "C5", Thread: first.ID}) {
		t.Errorf("%+v", first)
	}
	for _, replyTo := range []string{first.ID, ""} {
		if _, err := bot.Send(t.Context(), first.At, platform.Outgoing{Piece: bot.Format("yes")[0], ReplyTo: replyTo}); err != nil {
			t.Fatal(err)
		}
	}
	if shown := server.Shown("C5"); shown[0].Thread != first.ID || server.Seen().Broadcasts != 1 {
		t.Errorf("%+v, %+v", shown, server.Seen())
	}
	// Neither the app_mention nor the bot's own messages come between.
	for text, want := range map[string]string{"!stop": "/stop true", "!STOP now": "/stop now true", "!important": "!important false", "!stopwatch": "!stopwatch false"} {
		server.Say(said{User: "2", Group: "5", Thread: first.ID, Text: text})
		if m := bot.Next(); fmt.Sprint(m.Text, " ", m.Addressed) != want || m.At != first.At || m.OpensThread {
			t.Errorf("%s: %+v", text, m)
		}
	}
}

func TestWithoutThreads(t *testing.T) {
	server, bot := setUp(t, "SLACK_REPLY_IN_THREAD=false")
	bot.Start()
	server.Say(said{User: "1", Group: "5", Text: "hello", Mention: true})
	if m := bot.Next(); m.At.Thread != "" || m.OpensThread {
		t.Errorf("%+v", m)
	}
}

func TestSlashCommands(t *testing.T) {
	server, bot := setUp(t)
	bot.Start()
	for line, want := range map[string]string{
		"/stop": "/stop", "/stop all": "/stop all", "/hermes stop": "/stop", "/hermes": "/help", "/hermes /compress": "/compress", "/hermes why so slow": "why so slow",
	} {
		server.Slash("1", "5", line)
		if m := bot.Next(); m.Text != want || !m.Addressed || m.From.ID != "U1" || m.At != (platform.Target{Chat: "C5"}) {
			t.Errorf("%s: %+v", line, m)
		}
	}
}

func TestWhatSlackGaveUpOnIsCaughtUp(t *testing.T) {
	server, bot := setUp(t)
	server.Say(said{User: "1", Text: "from before the first start"})
	server.GiveUp()
	stop := bot.Start()
	server.Say(said{User: "1", Group: "5", Text: "start", Mention: true})
	thread := bot.Next().At.Thread
	stop()

	want := []string{"in the old thread", "a new thread", "in the new thread"}
	server.Say(said{User: "1", Group: "5", Thread: thread, Text: want[0]})
	server.Say(said{User: "1", Group: "5", Text: want[1], Mention: true})
	server.Say(said{User: "1", Group: "5", Thread: bot.Post(platform.Target{Chat: "C5"}, "the bot's own"), Text: want[2]})
	server.Say(said{User: "9", Text: "a new chat", FileName: "a.txt", FileData: []byte("data")})
	for i := range 250 {
		want = append(want, fmt.Sprint("backlog ", i))
		server.Say(said{User: "1", Group: "5", Text: want[len(want)-1]})
	}
	server.GiveUp()
	want = append(want, "live")
	server.Say(said{User: "1", Group: "5", Text: "live"})

	bot.Start()
	var got []string
	for range len(want) + 1 {
		if m := bot.Next(); m.At.Chat == "C5" {
			got = append(got, m.Text)
		} else if data, err := bot.Fetch(m.Attachments[0]); m.Text != "a new chat" || data != "data" {
			t.Errorf("%+v, %v", m, err)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestReconnecting(t *testing.T) {
	server, bot := setUp(t)
	bot.Start()
	server.Disconnect("link_disabled")
	bot.Await("the reason", func() bool { return strings.Contains(fmt.Sprint(bot.Log().Troubles), "switched off") })
	for _, reason := range []string{"refresh_requested", ""} {
		server.Disconnect(reason)
		server.Say(said{User: "1", Text: "after " + reason})
		if m := bot.Next(); m.Text != strings.TrimSpace("after "+reason) {
			t.Errorf("%+v", m)
		}
	}
}

func TestASecondReceiverIsReported(t *testing.T) {
	server, bot := setUp(t)
	bot.Start()
	second := platformtest.NewBot(t, slack.New, server.Env()...)
	second.Start()
	second.Await("the conflict", func() bool { return errors.Is(errors.Join(second.Log().Troubles...), platform.ErrConflict) })
}

func TestEachWorkspaceGetsItsToken(t *testing.T) {
	tokens := "SLACK_BOT_TOKEN=xoxb-revoked-long-ago, " + slacktest.BotToken + "," + slacktest.SecondToken
	server, bot := setUp(t, tokens)
	bot.Start()
	for _, user := range []string{"1", slacktest.Elsewhere + "2"} {
		server.Say(said{User: user, FileName: "a.txt", FileData: []byte(user)})
		m, later := bot.Next(), platformtest.NewBot(t, slack.New, append(server.Env(), tokens)...)
		later.Post(m.At, "by chat")
		later.Post(platform.Target{Chat: m.From.ID}, "by user")
		if data, err := later.Fetch(m.Attachments[0]); data != user || len(server.Shown(m.At.Chat)) != 2 {
			t.Errorf("%s: %q, %v", user, data, err)
		}
	}
	if troubles := fmt.Sprint(bot.Log().Troubles); !strings.Contains(troubles, "token 1 of SLACK_BOT_TOKEN") || strings.Contains(troubles, "long-ago") {
		t.Error(troubles)
	}
}

func TestMrkdwn(t *testing.T) {
	_, bot := setUp(t)
	for markdown, want := range map[string]string{
		"**a** *b* ~~c~~ `d<e`":           "*a* _b_ ~c~ `d&lt;e`",
		"# Disk\n[x](http://a.test/?b&c)": "*Disk*\n\n<http://a.test/?b&amp;c|x>",
		"<!channel> <@U1>":                "&lt;!channel&gt; &lt;@U1&gt;",
		"很**重要**的":                        "很\u200b*重要*\u200b的",
		"| a | b |\n|-|-|\n| 1 | 22 |":    "```\na  b\n-  --\n1  22\n```",
	} {
		if got := bot.Format(markdown)[0].Markup; strings.ReplaceAll(got, "\n\n", "\n") != strings.ReplaceAll(want, "\n\n", "\n") {
			t.Errorf("%q gives %q", markdown, got)
		}
	}
}

func TestNobodyIsNotified(t *testing.T) {
	server, bot := setUp(t)
	const text = "<!channel> <!here|here> @everyone <!subteam^S1>"
	for _, piece := range []platform.Piece{bot.Format(text)[0], {Plain: text}, {Markup: text}} {
		for _, buttons := range [][]platform.Button{nil, {{Label: "OK", Data: "ok"}}} {
			if _, err := bot.Send(t.Context(), platform.Target{Chat: "C5"}, platform.Outgoing{Piece: piece, Buttons: buttons}); err != nil {
				t.Fatal(err)
			}
		}
	}
	if shown := server.Shown("C5"); server.Seen().Notices != 0 || shown[0].Text != text {
		t.Errorf("%+v, %+v", server.Seen(), shown)
	}
}

func TestTheTokenStaysWithSlack(t *testing.T) {
	server, bot := setUp(t)
	stranger := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the stranger was called") }))
	defer stranger.Close()
	server.Say(said{User: "1", FileName: "shared.doc", FileData: []byte("x")})
	server.MoveFiles(stranger.URL)
	bot.Start()
	if _, err := bot.Fetch(bot.Next().Attachments[0]); !errors.As(err, new(platform.Refusal)) {
		t.Error(err)
	}
	redirector := httptest.NewServer(http.RedirectHandler(stranger.URL, http.StatusTemporaryRedirect))
	defer redirector.Close()
	misled := platformtest.NewBot(t, slack.New, append(server.Env(), "SLACK_BASE_URL="+redirector.URL)...)
	if err := misled.Run(t.Context(), misled); err == nil {
		t.Error("a redirect was taken for an answer")
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	server, _ := setUp(t)
	for _, line := range []string{"SLACK_APP_TOKEN=", "SLACK_BOT_TOKEN=xapp-swapped-secret", "SLACK_APP_TOKEN=xapp-wrong-secret", "SLACK_BOT_TOKEN=xoxb-wrong-secret"} {
		adapter, err := slack.New(platformtest.Options(t, append(server.Env(), line)...))
		if err == nil {
			err = adapter.Run(t.Context(), platformtest.NewBot(t, slack.New, server.Env()...))
		}
		if name, _, _ := strings.Cut(line, "="); !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "-secret") {
			t.Errorf("%s: %v", line, err)
		}
	}
}

// The library's own Socket Mode client checks that the stand-in speaks as Slack does.
func TestTheLibraryUnderstandsTheStandIn(t *testing.T) {
	server, bot := setUp(t)
	client := socketmode.New(slackapi.New(slacktest.BotToken, slackapi.OptionAPIURL(server.URL+"/api/"), slackapi.OptionAppLevelToken(slacktest.AppToken)))
	go func() { _ = client.RunContext(t.Context()) }()
	server.Say(said{User: "1", Group: "5", Text: "hello", Mention: true})
	server.Slash("1", "5", "/hermes stop")
	bot.Post(platform.Target{Chat: "C5"}, "Go?", platform.Button{Label: "Yes", Data: "y"})
	server.Click("1", "C5", "Yes")
	for wanted := map[string]bool{"<@UBOT> hello": true, "/hermes": true, "y": true}; len(wanted) > 0; {
		select {
		case event := <-client.Events:
			switch data := event.Data.(type) {
			case slackevents.EventsAPIEvent:
				if mention, ok := data.InnerEvent.Data.(*slackevents.AppMentionEvent); ok {
					delete(wanted, mention.Text)
				}
			case slackapi.SlashCommand:
				delete(wanted, data.Command)
			case slackapi.InteractionCallback:
				delete(wanted, data.ActionCallback.BlockActions[0].Value)
			case *socketmode.ErrorBadMessage:
				t.Fatal(data.Cause)
			}
		case <-time.After(90 * time.Second):
			t.Fatalf("never saw %v", wanted)
		}
	}
}
