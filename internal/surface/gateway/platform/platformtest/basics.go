package platformtest

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"hermes/internal/surface/gateway/platform"
)

// Acknowledging is a Service that waits for each event to be acknowledged, and shows work as a reaction.
type Acknowledging interface {
	Service
	Unacknowledged() int
	Reactions() int
	Toasts() []string
}

// Basics is Run, and what else Slack's and Feishu's adapters do alike. start gives a service with no rate limit.
func Basics(t *testing.T, create platform.New, start func() Acknowledging) {
	Run(t, func(t testing.TB) Service {
		service := start()
		t.Cleanup(service.Close)
		return service
	}, create)
	for name, test := range map[string]func(*testing.T, Acknowledging, func(env ...string) *Bot){
		"stores before it acknowledges": storesFirst, "threads, buttons and edits": threadsAndButtons, "long replies": longReplies,
		"files in a thread": filesBothWays, "unknown chat": unknownChat,
		"proxy": func(t *testing.T, s Acknowledging, _ func(...string) *Bot) { ThroughProxy(t, create, s) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			service := start()
			t.Cleanup(service.Close)
			test(t, service, func(env ...string) *Bot { return NewBot(t, create, append(service.Env(), env...)...) })
		})
	}
}

func storesFirst(t *testing.T, s Acknowledging, newBot func(...string) *Bot) {
	bot := newBot()
	bot.Change(func(log *BotLog) { log.Failures = 1 })
	s.Say(Said{User: "1", Text: "a < b & 中文"})
	bot.Start()
	m := bot.Next()
	if m.Text != "a < b & 中文" || m.ChatType != platform.Direct || m.At != (platform.Target{Chat: s.ChatID("1", "")}) ||
		m.From.ID != s.UserID("1") || m.From.Name != "User 1" || m.From.Bot {
		t.Errorf("%+v", m)
	}
	bot.Await("the acknowledgement", func() bool { return s.Unacknowledged() == 0 })

	ctx, stop := context.WithCancel(t.Context())
	go bot.Working(ctx, m.At, m.ID)
	bot.Await("a sign of work", func() bool { return s.Reactions() == 1 })
	stop()
	bot.Await("its end", func() bool { return s.Reactions() == 0 })
}

func threadsAndButtons(t *testing.T, s Acknowledging, newBot func(...string) *Bot) {
	bot := newBot()
	bot.Start()
	s.Say(Said{User: "1", Group: "5", Text: "chatter"})
	s.Say(Said{User: "1", Group: "5", Thread: "8", Text: "hello", Mention: true})
	chatter, m := bot.Next(), bot.Next()
	if chatter.Addressed || !m.Addressed || m.Text != "hello" || m.ChatType != platform.Group || m.ChatName != "room-5" || m.OpensThread {
		t.Errorf("%+v\n%+v", chatter, m)
	}
	id := bot.Post(m.At, "Run `ls`?", platform.Button{Label: "Yes", Data: "q:1"}, platform.Button{Label: "No", Data: "q:0"})
	s.Click("2", m.At.Chat, "No")
	bot.Await("the toast", func() bool { return slices.Contains(s.Toasts(), "got q:0") })
	if click := bot.Log().Clicks[0]; click.At != m.At || click.From.ID != s.UserID("2") {
		t.Errorf("%+v", click)
	}
	if err := newBot().Edit(t.Context(), m.At, id, platform.Outgoing{Piece: bot.Format("**Denied** by <2>")[0]}); err != nil {
		t.Fatal(err)
	}
	if shown := s.Shown(m.At.Chat); len(shown) != 1 || shown[0].Thread != "8" || shown[0].Text != "Denied by <2>" || shown[0].Buttons != nil {
		t.Errorf("%+v", shown)
	}

	report := bot.Post(platform.Target{Chat: m.At.Chat}, "disk_1 is full")
	s.Say(Said{User: "1", Group: "5", Thread: report, Text: "why?"})
	if reply := bot.Next(); !reply.Addressed || reply.Quoted != "disk_1 is full" || reply.At.Thread != report {
		t.Errorf("%+v", reply)
	}
}

// Each piece must fit as a post, above buttons and as an edit, whatever it is made of.
func longReplies(t *testing.T, s Acknowledging, newBot func(...string) *Bot) {
	bot := newBot()
	for user, unit := range map[string]string{"1": "word ", "2": "中文😀", "3": `"<&>`, "4": "a_b\n"} {
		to, text := platform.Target{Chat: s.ChatID(user, "")}, strings.Repeat(unit, 30000/len(unit))
		for _, piece := range bot.Format(text) {
			question := platform.Outgoing{Piece: piece, Buttons: []platform.Button{{Label: "OK", Data: "ok"}}}
			id, err := bot.Send(t.Context(), to, question)
			if err != nil {
				t.Fatalf("%q: %v", unit, err)
			}
			if err := bot.Edit(t.Context(), to, id, platform.Outgoing{Piece: piece}); err != nil {
				t.Fatalf("%q: %v", unit, err)
			}
		}
		var got []string
		pieces := s.Shown(to.Chat)
		for _, shown := range pieces {
			got = append(got, strings.Fields(shown.Text)...)
		}
		if len(pieces) < 2 || strings.Join(got, "") != strings.Join(strings.Fields(text), "") {
			t.Errorf("%q came out changed", unit)
		}
	}
}

func filesBothWays(t *testing.T, s Acknowledging, newBot func(...string) *Bot) {
	bot := newBot()
	bot.Start()
	s.Say(Said{User: "1", Group: "5", Thread: "8", Text: "read this", Mention: true, FileName: "报告 1.txt", FileData: []byte("in")})
	m := bot.Next()
	if data, err := newBot().Fetch(m.Attachments[0]); data != "in" || m.Attachments[0].Name != "报告 1.txt" {
		t.Errorf("%+v: %q, %v", m, data, err)
	}
	err := bot.SendFile(t.Context(), m.At, platform.File{Name: `答 "2".csv`, Data: []byte("out")})
	if shown := s.Shown(m.At.Chat); err != nil || shown[0].FileName != `答 "2".csv` || string(shown[0].FileData) != "out" || shown[0].Thread != "8" {
		t.Errorf("%+v, %v", shown, err)
	}
	if err := bot.SendFile(t.Context(), m.At, platform.File{Name: "empty"}); !errors.As(err, new(platform.Refusal)) {
		t.Errorf("an empty file: %v", err)
	}
}

func unknownChat(t *testing.T, _ Acknowledging, newBot func(...string) *Bot) {
	_, err := newBot().Send(t.Context(), platform.Target{Chat: "nowhere"}, platform.Outgoing{Piece: platform.Piece{Plain: "hello"}})
	if !errors.As(err, new(platform.Refusal)) {
		t.Error(err)
	}
}

// ThroughProxy tests that both requests and the WebSocket take the platform's proxy.
func ThroughProxy(t *testing.T, create platform.New, s Service) {
	var tunnels, requests atomic.Int32
	forward := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) { requests.Add(1) }, Transport: &http.Transport{}}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			forward.ServeHTTP(w, r)
			return
		}
		far, err := net.Dial("tcp", r.Host)
		if err != nil {
			return
		}
		tunnels.Add(1)
		near, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far); near.Close() }()
		_, _ = io.Copy(far, near)
		far.Close()
	}))
	t.Cleanup(proxy.Close)
	prefix, _, _ := strings.Cut(s.Env()[0], "_")
	NewBot(t, create, append(s.Env(), prefix+"_PROXY="+proxy.URL)...).Start()
	if tunnels.Load() == 0 || requests.Load() == 0 {
		t.Errorf("%d tunnels, %d requests", tunnels.Load(), requests.Load())
	}
}
