package feishu_test

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"hermes/internal/surface/gateway/feishu"
	"hermes/internal/surface/gateway/feishu/feishutest"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/surface/gateway/platform/platformtest"
)

type said = platformtest.Said

var group = platform.Target{Chat: "oc_5"}

func setUp(t *testing.T, env ...string) (*feishutest.Server, *platformtest.Bot) {
	t.Parallel()
	server := feishutest.New()
	server.SetRate(0, 0)
	t.Cleanup(server.Close)
	return server, platformtest.NewBot(t, feishu.New, append(server.Env(), env...)...)
}

func TestBasics(t *testing.T) {
	t.Parallel()
	platformtest.Basics(t, feishu.New, func() platformtest.Acknowledging {
		server := feishutest.New()
		server.SetRate(0, 0)
		return server
	})
}

func TestEachKindOfMessage(t *testing.T) {
	server, bot := setUp(t)
	bot.Start()
	long := strings.Repeat("碎片", 2000)
	for _, c := range [][3]string{
		{"text", `{"text":"@_user_1 /stop @_all"}`, "/stop @all"},
		{"text", `{"text":"` + long + `"}`, long},
		{"post", `{"title":"T","content":[[{"tag":"at","user_id":"@_user_1"},{"tag":"text","text":" see "},{"tag":"a","text":"it","href":"http://a.test"}],
			[{"tag":"img","image_key":"k"}],[{"tag":"code_block","language":"GO","text":"x\n"}]]}`, "T\nsee it (http://a.test)\n\n```go\nx\n``` image.jpg"},
		{"image", `{"image_key":"k"}`, " image.jpg"},
		{"audio", `{"file_key":"k","duration":2000}`, " voice.ogg"},
		{"sticker", `{"file_key":"k"}`, "[sticker]"},
		{"merge_forward", `Merged and Forwarded Message`, "[merge_forward]"},
	} {
		server.SayContent(said{User: "1", Group: "5", Mention: true}, c[0], c[1], "")
		m := bot.Next()
		for _, attachment := range m.Attachments {
			m.Text += " " + attachment.Name
		}
		if m.Text != c[2] || !m.Addressed {
			t.Errorf("%s gives %.200q", c[0], m.Text)
		}
	}
}

func TestAReplyOutlivesItsParent(t *testing.T) {
	server, bot := setUp(t)
	bot.Start()
	server.Say(said{User: "1", Group: "5", Thread: "8", Text: "hello"})
	m := bot.Next()
	for _, gone := range []string{m.ID, m.At.Thread} {
		server.Recall(gone)
		if _, err := bot.Send(t.Context(), m.At, platform.Outgoing{Piece: bot.Format("hi")[0], ReplyTo: m.ID}); err != nil {
			t.Fatal(err)
		}
	}
	if shown := server.Shown("oc_5"); shown[0].Thread != "8" || shown[1].Thread != "" {
		t.Errorf("%+v", shown)
	}
}

func TestATableIsACardThenCodeThenText(t *testing.T) {
	server, bot := setUp(t)
	const table = "**Disks**\n\n| a | b |\n|-|-|\n| `x\\|y` | snake_case |\n\n"
	if got := bot.Format(table)[0].Markup; got != "**Disks**\n\n| a | b |\n| --- | --- |\n| `x\\|y` | snake&#95;case |" {
		t.Errorf("%q", got)
	}
	bot.Post(group, table)
	bot.Post(group, strings.Repeat(table, 6))
	server.RefuseCards()
	bot.Post(group, table)
	if kinds := server.Seen().Kinds; !slices.Equal(kinds, []string{"interactive", "interactive", "text"}) {
		t.Errorf("sent as %v", kinds)
	}
	for i, shown := range server.Shown(group.Chat) {
		if strings.Count(shown.Text, "x|y  snake_case") != []int{1, 6, 1}[i] {
			t.Errorf("%q", shown.Text)
		}
	}
	if _, err := bot.Send(t.Context(), group, platform.Outgoing{}); !errors.As(err, new(platform.Refusal)) {
		t.Errorf("a blank message: %v", err)
	}
}

func TestOnlyTextRunsOutOfEdits(t *testing.T) {
	server, bot := setUp(t)
	edit := func(id string) (edits int, err error) {
		for ; edits < 30; edits++ {
			if err = bot.Edit(t.Context(), group, id, platform.Outgoing{Piece: bot.Format(fmt.Sprint("draft ", edits))[0]}); err != nil {
				break
			}
		}
		return edits, err
	}
	if _, err := edit(bot.Post(group, "a card")); err != nil {
		t.Error(err)
	}
	server.RefuseCards()
	if edits, err := edit(bot.Post(group, "text")); edits != 20 || !errors.As(err, new(platform.Refusal)) || !strings.Contains(err.Error(), "230072") {
		t.Errorf("%d edits: %v", edits, err)
	}
}

func TestNobodyIsNotified(t *testing.T) {
	server, bot := setUp(t)
	const text = `<at id=all></at> <AT user_id="all"></at>`
	for range 2 {
		for _, markdown := range []string{text, "`" + text + "`", "```\n" + text + "\n```"} {
			bot.Post(group, markdown)
		}
		server.RefuseCards()
	}
	for _, shown := range server.Shown(group.Chat) {
		if shown.Text != text || server.Seen().Notices != 0 {
			t.Errorf("%q, %+v", shown.Text, server.Seen())
		}
	}
}

func TestARepeatIsDroppedAndATokenRenewed(t *testing.T) {
	server, bot := setUp(t)
	for i, key := range []string{"a", "a", strings.Repeat("b", 80)} {
		if i == 2 {
			server.RevokeToken()
		}
		if _, err := bot.Send(t.Context(), platform.Target{Chat: "ou_1"}, platform.Outgoing{Piece: bot.Format("hi")[0], Key: key}); err != nil {
			t.Fatal(err)
		}
	}
	if shown := server.Shown(server.ChatID("1", "")); len(shown) != 2 || server.Seen().SignIns != 2 {
		t.Errorf("%+v, %+v", shown, server.Seen())
	}
}

func TestAFileGoesAsWhatItIs(t *testing.T) {
	server, bot := setUp(t)
	png := []byte("\x89PNG\r\n\x1a\n")
	for _, file := range []platform.File{
		{Name: "a.PNG", Data: png}, {Name: "a.png", Data: png, AsDocument: true}, {Name: "broken.png", Data: []byte("x")},
		{Name: "a.ogg", Data: png, AsVoice: true}, {Name: "a.mp4", Data: png},
	} {
		if err := bot.SendFile(t.Context(), group, file); err != nil {
			t.Fatal(err)
		}
	}
	if kinds := fmt.Sprint(server.Seen().Kinds); kinds != "[image file file audio media]" {
		t.Error(kinds)
	}
	if err := bot.SendFile(t.Context(), group, platform.File{Name: "big", Data: make([]byte, 31<<20)}); !errors.As(err, new(platform.Refusal)) {
		t.Error(err)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	server, sink := setUp(t)
	for line, want := range map[string]string{
		"FEISHU_APP_SECRET=": "FEISHU_APP_SECRET", "FEISHU_APP_SECRET=wrong-words": "FEISHU_APP_SECRET", "FEISHU_CONNECTION_MODE=webhook": "FEISHU_ENCRYPT_KEY",
	} {
		adapter, err := feishu.New(platformtest.Options(t, append(server.Env(), line)...))
		if err == nil {
			err = adapter.Run(t.Context(), sink)
		}
		if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "wrong-words") || errors.As(err, new(platform.Refusal)) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

// webhookBot starts an adapter in webhook mode, after a try while its port is still taken.
func webhookBot(t *testing.T, env ...string) (*feishutest.Server, *platformtest.Bot, string) {
	server, _ := setUp(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	bot := platformtest.NewBot(t, feishu.New, slices.Concat(server.Env(), env, []string{"FEISHU_CONNECTION_MODE=webhook", "FEISHU_WEBHOOK_PORT=" + port})...)
	if err := bot.Run(t.Context(), bot); !strings.Contains(err.Error(), "FEISHU_WEBHOOK_PORT") {
		t.Errorf("a port in use: %v", err)
	}
	listener.Close()
	bot.Start()
	return server, bot, "http://127.0.0.1:" + port + "/feishu/webhook"
}

func TestTheWebhookTakesOnlyFeishusRequests(t *testing.T) {
	for _, key := range []string{"", feishutest.EncryptKey} {
		t.Run("key "+key, func(t *testing.T) {
			server, bot, url := webhookBot(t, "FEISHU_ENCRYPT_KEY="+key, "FEISHU_VERIFICATION_TOKEN="+feishutest.VerificationToken)
			unsigned := func(body string) *http.Request {
				request := feishutest.Request(url, key, []byte(body))
				request.Header.Del("X-Lark-Signature")
				return request
			}
			status, body := feishutest.Post(unsigned(`{"type":"url_verification","challenge":"a\"b","token":"` + feishutest.VerificationToken + `"}`))
			if status != http.StatusOK || string(body) != `{"challenge":"a\"b"}` {
				t.Errorf("challenge: %d %s", status, body)
			}
			event := func(token string) []byte {
				return []byte(`{"header":{"event_type":"im.message.receive_v1","token":"` + token + `"},"event":{"message":{"message_id":"forged"}}}`)
			}
			bad := map[string]*http.Request{
				"wrong token":     feishutest.Request(url, key, event("guess")),
				"no token":        feishutest.Request(url, key, event("")),
				"wrong key":       feishutest.Request(url, "guess", event(feishutest.VerificationToken)),
				"wrong challenge": unsigned(`{"type":"url_verification","challenge":"a","token":"guess"}`),
			}
			if key != "" {
				bad["unsigned"], bad["not encrypted"] = unsigned(string(event(feishutest.VerificationToken))), feishutest.Request(url, "", event(feishutest.VerificationToken))
			}
			for name, request := range bad {
				if status, _ := feishutest.Post(request); status != http.StatusUnauthorized {
					t.Errorf("%s: %d", name, status)
				}
			}
			if status, _ := feishutest.Post(feishutest.Request(url, "", bytes.Repeat([]byte(" "), 1<<20+1))); status != http.StatusRequestEntityTooLarge {
				t.Errorf("too large: %d", status)
			}

			bot.Change(func(log *platformtest.BotLog) { log.Failures = 1 })
			server.PostTo(url, key)
			server.Say(said{User: "1", Text: "hello"})
			if m := bot.Next(); m.Text != "hello" {
				t.Errorf("%+v", m)
			}
		})
	}
}

func TestStrangersDoNotUseUpTheWebhooksRate(t *testing.T) {
	_, _, url := webhookBot(t, "FEISHU_ENCRYPT_KEY=key", "FEISHU_WEBHOOK_RATE_LIMIT=2")
	var got []int
	for _, key := range []string{"guess", "guess", "guess", "key", "key", "key"} {
		status, _ := feishutest.Post(feishutest.Request(url, key, []byte("{}")))
		got = append(got, status)
	}
	if !slices.Equal(got, []int{401, 401, 401, 200, 200, 429}) {
		t.Error(got)
	}
}

func TestNoCutFramePanics(t *testing.T) {
	whole := feishu.Frame{Seq: 1 << 40, Method: feishu.Data, Headers: []feishu.Header{{Key: "type", Value: "event"}}, Payload: []byte("payload")}.Encode()
	for n := range whole {
		if frame, err := feishu.DecodeFrame(whole[:n]); err == nil && frame.Payload != nil {
			t.Errorf("%d bytes gave a payload", n)
		}
	}
	if _, err := feishu.DecodeFrame(append([]byte{8<<3 | 2}, bytes.Repeat([]byte{0xff}, 11)...)); err == nil {
		t.Error("an overlong length was taken")
	}
}
