package telegram

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-telegram/bot/models"

	"hermes/internal/surface/gateway/platform"
	"hermes/internal/surface/gateway/platform/platformtest"
	"hermes/internal/surface/gateway/telegram/telegramtest"
)

func TestConformance(t *testing.T) {
	platformtest.Run(t, func(t testing.TB) platformtest.Service { return telegramtest.New(t) }, New)
}

func open(t *testing.T, env ...string) (*telegramtest.Server, *platformtest.Bot) {
	server := telegramtest.New(t)
	bot := platformtest.NewBot(t, New, append(server.Env(), env...)...)
	bot.Adapter.(*adapter).commands = []platform.Command{{Name: "new"}, {Name: "set-home", Help: strings.Repeat("long ", 100)}, {Name: "Not valid"}}
	return server, bot
}

func TestWhatArrives(t *testing.T) {
	server, bot := open(t)
	bot.Start()
	ann, group := &models.User{ID: 7, FirstName: "A"}, models.Chat{ID: -5, Type: "supergroup", Title: "Ops"}
	const name = "@" + telegramtest.Username
	asChat := platform.Sender{ID: "chat:-5", Name: "Ops"}
	for _, c := range []struct {
		in   models.Message
		want platform.Message
	}{
		{models.Message{Text: "😀 " + strings.ToUpper(name) + " hi", Entities: []models.MessageEntity{{Type: "mention", Offset: 3, Length: len(name)}}}, platform.Message{Text: "😀 hi", Addressed: true}},
		{models.Message{Text: name + "2 hi", Entities: []models.MessageEntity{{Type: "mention", Length: len(name) + 1}}}, platform.Message{Text: name + "2 hi"}},
		{models.Message{Text: "see this", Entities: []models.MessageEntity{{Type: "text_link", Offset: 4, Length: 4, URL: "https://x.test"}, {Type: "mention", Offset: 8, Length: 9}}}, platform.Message{Text: "see this (https://x.test)"}},
		{models.Message{Text: "/set_home" + name + " here"}, platform.Message{Text: "/set-home here", Addressed: true}},
		{models.Message{Text: "/etc/hosts is wrong"}, platform.Message{Text: "/etc/hosts is wrong"}},
		{models.Message{Text: "why?", MessageThreadID: 3, ReplyToMessage: &models.Message{ID: 3, From: &server.Bot, Text: "No."}}, platform.Message{Text: "why?", Quoted: "No.", Addressed: true}},
		{models.Message{Text: "hi", IsTopicMessage: true, MessageThreadID: 3, ReplyToMessage: &models.Message{ID: 3, From: &server.Bot, Text: "root"}}, platform.Message{Text: "hi", At: platform.Target{Thread: "3"}}},
		{models.Message{Text: "hi", From: &models.User{ID: 1087968824}, SenderChat: &group}, platform.Message{Text: "hi", From: asChat}},
		{models.Message{Caption: "look", Photo: []models.PhotoSize{{FileID: "s"}, {FileID: "l", FileSize: 9}}}, platform.Message{Text: "look", Attachments: []platform.Attachment{{Ref: "l", Name: "photo.jpg", Size: 9}}}},
		{models.Message{Voice: &models.Voice{FileID: "v"}}, platform.Message{Attachments: []platform.Attachment{{Ref: "v", Name: "voice.ogg"}}}},
	} {
		server.Deliver(models.Update{Message: &models.Message{From: ann, Chat: group, Text: "/new@other_bot"}})
		server.Deliver(models.Update{Message: &models.Message{From: ann, Chat: group, NewChatTitle: "Ops"}})
		if c.in.Chat = group; c.in.From == nil {
			c.in.From, c.want.From = ann, platform.Sender{ID: "7", Name: "A"}
		}
		server.Deliver(models.Update{Message: &c.in})
		got := bot.Next()
		c.want.ID, c.want.At.Chat, c.want.ChatType, c.want.ChatName = got.ID, "-5", platform.Group, "Ops"
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("got  %+v\nwant %+v", got, c.want)
		}
	}
	server.Deliver(models.Update{ChannelPost: &models.Message{Chat: models.Chat{ID: -5, Type: "channel", Title: "Ops"}, Text: "news"}})
	if got := bot.Next(); got.From.ID != asChat.ID || got.ChatType != platform.Channel {
		t.Errorf("got %+v", got)
	}
	bot.Await("the acknowledgement", func() bool { return server.Pending() == 0 })
}

func TestTheMenuIsSetOnce(t *testing.T) {
	server, bot := open(t)
	bot.Start()()
	bot.Start()()
	if calls := server.Calls("setMyCommands"); len(calls) != 1 || !strings.Contains(calls[0]["commands"], `"set_home"`) {
		t.Errorf("got %v", calls)
	}
}

func TestAHungPollIsGivenUp(t *testing.T) {
	server, bot := open(t)
	bot.Adapter.(*adapter).pollWait = 200 * time.Millisecond
	server.Hang()
	server.Say(platformtest.Said{User: "7", Text: "hi"})
	bot.Start()
	if bot.Next(); !strings.Contains(bot.Log().Troubles[0].Error(), "connecting anew") {
		t.Errorf("got %v", bot.Log().Troubles)
	}
}

func TestASecondPollerIsAConflict(t *testing.T) {
	server, bot := open(t)
	bot.Start()
	err := platformtest.NewBot(t, New, server.Env()...).Run(t.Context(), bot)
	if !errors.Is(err, platform.ErrConflict) {
		t.Errorf("got %v", err)
	}
}

// freeAddress is on a loopback address of its own, so that no other test takes the port meanwhile.
func freeAddress(t *testing.T) (host, port string) {
	listener, err := net.Listen("tcp", "127.0.0.77:0")
	if err != nil {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	host, port, _ = net.SplitHostPort(listener.Addr().String())
	return host, port
}

func TestWebhook(t *testing.T) {
	host, port := freeAddress(t)
	address := "http://" + host + ":" + port + "/telegram"
	server, bot := open(t, "TELEGRAM_WEBHOOK_URL="+address, "TELEGRAM_WEBHOOK_SECRET=s3cret", "TELEGRAM_WEBHOOK_HOST="+host, "TELEGRAM_WEBHOOK_PORT="+port)
	stop := bot.Start()
	response, err := http.Post(address, "application/json", strings.NewReader(`{"update_id":1,"message":{"message_id":1,"text":"forged"}}`))
	if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusUnauthorized {
		t.Fatalf("without the secret: %v, %v", response, err)
	}
	bot.Change(func(log *platformtest.BotLog) { log.Failures = 2 })
	server.Say(platformtest.Said{User: "7", Text: "one"})
	first := bot.Next()
	stop()
	server.Say(platformtest.Said{User: "7", Text: "two"})
	bot.Adapter = platformtest.NewBot(t, New, server.Env()...).Adapter
	bot.Start()
	if second := bot.Next(); first.Text != "one" || second.Text != "two" {
		t.Errorf("got %q by webhook, then %q by polling", first.Text, second.Text)
	}
}

func TestSettings(t *testing.T) {
	server := telegramtest.New(t)
	for line, want := range map[string]string{
		"TELEGRAM_BOT_TOKEN=bot" + server.Token: "@BotFather",
		"TELEGRAM_WEBHOOK_URL=" + server.URL:    "TELEGRAM_WEBHOOK_SECRET",
		"TELEGRAM_BASE_FILE_URL=files":          "base_file_url",
	} {
		if _, err := New(platformtest.Options(t, append(server.Env(), line)...)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), server.Token) {
			t.Errorf("%s gives %v", line, err)
		}
	}
	for _, setting := range []string{"http://bot", "http://bot/", "http://bot/bot", "http://bot/bot/"} {
		if got, err := root("base_url", setting); got != "http://bot" {
			t.Errorf("%s gives %q, %v", setting, got, err)
		}
	}
	_, bot := open(t, "TELEGRAM_BOT_TOKEN=1:wrong")
	err := bot.Run(t.Context(), bot)
	if err == nil || !strings.Contains(err.Error(), "TELEGRAM_BOT_TOKEN was refused") {
		t.Errorf("a wrong token gives %v", err)
	}
}

func TestSending(t *testing.T) {
	server, bot := open(t, "TELEGRAM_DISABLE_LINK_PREVIEWS=true")
	out := platform.Outgoing{Piece: bot.Format("> **a** [b](https://x.test/?c&d)\n\n```go\nx\n```")[0], ReplyTo: "999999"}
	for range 2 {
		if _, err := bot.Send(t.Context(), platform.Target{Chat: "-5", Thread: "1"}, out); err != nil {
			t.Fatal(err)
		}
		server.RefuseHTML()
	}
	if shown := server.Shown("-5"); shown[0].Text != "a b\n\nx" || shown[1].Text != out.Plain || server.Calls("sendMessage")[0]["link_preview_options"] != `{"is_disabled":true}` {
		t.Errorf("shown %+v after %v", shown, server.Calls("sendMessage"))
	}
	if _, err := bot.Send(t.Context(), platform.Target{Chat: "@nobody"}, out); !refusedFor(err, "chat not found") {
		t.Errorf("an unknown chat gives %v", err)
	}
}

func TestUploadsGoByKind(t *testing.T) {
	png := []byte("\x89PNG\r\n\x1a\n")
	for i, c := range []struct {
		file   platform.File
		method string
	}{
		{platform.File{Name: "a.PNG", Data: png}, "sendPhoto"},
		{platform.File{Name: "a.png", Data: png, AsDocument: true}, "sendDocument"},
		{platform.File{Name: "a.png", Data: []byte("no picture")}, "sendDocument"},
		{platform.File{Name: "a.mp3", Data: png}, "sendAudio"},
		{platform.File{Name: "a.mp3", Data: png, AsVoice: true}, "sendVoice"},
		{platform.File{Name: "a.mp4", Data: png}, "sendVideo"},
	} {
		server, bot := open(t)
		err := bot.SendFile(t.Context(), platform.Target{Chat: "-5", Thread: "3"}, c.file)
		if shown := server.Shown("-5"); err != nil || len(server.Calls(c.method)) != 1 || len(shown) != 1 || shown[0].Thread != "3" {
			t.Errorf("case %d: %v, shown %+v", i, err, shown)
		}
	}
}

func TestDownloads(t *testing.T) {
	server := telegramtest.New(t)
	files := "TELEGRAM_BASE_FILE_URL=" + server.URL + "/file/bot"
	bot := platformtest.NewBot(t, New, append(server.Env(), files)...)
	bot.Start()
	server.Say(platformtest.Said{User: "7", FileName: "a.jpg", FileData: []byte("picture")})
	if data, err := bot.Fetch(bot.Next().Attachments[0]); data != "picture" {
		t.Errorf("got %q, %v", data, err)
	}
	server.Say(platformtest.Said{User: "7", FileName: "a.zip", FileData: make([]byte, 21<<20)})
	if _, err := bot.Download(t.Context(), bot.Next().Attachments[0]); !refusedFor(err, "20 mb") {
		t.Errorf("got %v", err)
	}
}

func TestWorking(t *testing.T) {
	for reactions, want := range map[bool][]string{true: {`[{"type":"emoji","emoji":"👀"}]`, `[]`}, false: nil} {
		server, bot := open(t, fmt.Sprint("TELEGRAM_REACTIONS=", reactions))
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan struct{})
		go func() {
			bot.Working(ctx, platform.Target{Chat: "7"}, "9")
			close(done)
		}()
		bot.Await("typing", func() bool { return len(server.Calls("sendChatAction")) > 0 })
		cancel()
		<-done
		bot.Await("the reactions", func() bool { return len(server.Calls("setMessageReaction")) >= len(want) })
		var got []string
		for _, call := range server.Calls("setMessageReaction") {
			got = append(got, call["reaction"])
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("got %q", got)
		}
	}
}
