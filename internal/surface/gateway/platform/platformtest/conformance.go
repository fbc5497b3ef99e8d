package platformtest

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"hermes/internal/guard/quote"
	"hermes/internal/surface/gateway/platform"
)

// rig is a running adapter, whose bot has had one direct message from user 7.
type rig struct {
	*testing.T
	service Service
	bot     *Bot
	first   platform.Message
	stop    func()
	build   platform.New
}

// Run checks what Adapter and Sink promise, each time against a new stand-in.
func Run(t *testing.T, start func(testing.TB) Service, build platform.New) {
	for name, check := range map[string]func(*rig){
		"direct": (*rig).direct, "group": (*rig).group, "long": (*rig).long, "code": (*rig).code, "buttons": (*rig).buttons,
		"files": (*rig).files, "throttle": (*rig).throttle, "unstored": (*rig).unstored, "downtime": (*rig).downtime, "unreachable": (*rig).unreachable,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &rig{T: t, service: start(t), build: build}
			r.bot = NewBot(t, build, r.service.Env()...)
			r.stop = r.bot.Start()
			r.service.Say(Said{User: "7", Text: "a < b & 你好"})
			r.first = r.bot.Next()
			check(r)
		})
	}
}

func (r *rig) restart() {
	r.bot.Adapter = NewBot(r.T, r.build, r.service.Env()...).Adapter
	r.stop = r.bot.Start()
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// read returns all that the bot has said in a chat.
func (r *rig) read(chat string) string {
	var texts []string
	for _, shown := range r.service.Shown(chat) {
		texts = append(texts, strings.ReplaceAll(shown.Text, "\u200b", ""))
	}
	return strings.Join(texts, "\n")
}

func (r *rig) direct() {
	m := r.first
	if m.Text != "a < b & 你好" || m.ChatType != platform.Direct || m.From.ID != r.service.UserID("7") || m.From.Bot || m.At.Chat != r.service.ChatID("7", "") {
		r.Fatalf("got %+v", m)
	}
	_, err := r.bot.Send(r.Context(), m.At, platform.Outgoing{Piece: r.bot.Format("**Yes**, `a < b` & snake_case")[0], ReplyTo: m.ID, Key: "1"})
	r.must(err)
	r.service.Say(Said{User: "7", Text: "next"})
	if got, next := r.read(m.At.Chat), r.bot.Next(); got != "Yes, a < b & snake_case" || next.Text != "next" {
		r.Errorf("shown %q, then received %+v", got, next)
	}
}

func (r *rig) group() {
	r.service.Say(Said{User: "8", Group: "50", Text: "chatter"})
	if m := r.bot.Next(); m.Addressed || m.ChatType == platform.Direct || m.At.Chat != r.service.ChatID("8", "50") {
		r.Errorf("got %+v", m)
	}
	r.service.Say(Said{User: "8", Group: "50", Thread: "60", Text: "question", Mention: true})
	m := r.bot.Next()
	if !m.Addressed || m.Text != "question" || m.At.Thread == "" || m.OpensThread || m.At.Chat != r.service.ChatID("8", "50") {
		r.Fatalf("got %+v", m)
	}
	r.bot.Post(m.At, "answer")
	if shown := r.service.Shown(m.At.Chat); len(shown) != 1 || shown[0].Thread == "" {
		r.Errorf("shown %+v", shown)
	}
}

func (r *rig) long() {
	const lines = 1500
	var markdown strings.Builder
	for i := range lines {
		fmt.Fprintf(&markdown, "- **line%d;** 😀😀😀 <a> & `x_y` 中文\n", i)
	}
	r.bot.Post(r.first.At, markdown.String())
	rest := r.read(r.first.At.Chat)
	for i := range lines {
		var found bool
		if _, rest, found = strings.Cut(rest, fmt.Sprintf("line%d; ", i)); !found {
			r.Fatalf("line %d is missing", i)
		}
	}
}

func (r *rig) code() {
	const command = "echo ``` **a** <b>&amp; \\_ [x](y)\n```\n  rm `ls` </pre> @everyone"
	r.bot.Post(r.first.At, "Run?\n"+quote.Block("sh", command))
	if got := r.read(r.first.At.Chat); !strings.Contains(got, command) {
		r.Errorf("shown %q", got)
	}
}

func (r *rig) buttons() {
	at := r.first.At
	id := r.bot.Post(at, "Run?", platform.Button{Label: "Yes", Data: "ask:1:y"}, platform.Button{Label: "No", Data: "ask:1:n"})
	r.service.Click("7", at.Chat, "No")
	r.bot.Await("the click", func() bool { return len(r.bot.Log().Clicks) > 0 })
	if click := r.bot.Log().Clicks[0]; click.Data != "ask:1:n" || click.From.ID != r.first.From.ID || click.At.Chat != at.Chat {
		r.Errorf("got %+v", click)
	}
	for range 2 {
		r.must(r.bot.Edit(r.Context(), at, id, platform.Outgoing{Piece: r.bot.Format("**Denied**")[0]}))
	}
	if shown := r.service.Shown(at.Chat); len(shown) != 1 || r.read(at.Chat) != "Denied" || len(shown[0].Buttons) > 0 {
		r.Errorf("shown %+v", shown)
	}
}

func (r *rig) files() {
	r.service.Say(Said{User: "7", FileName: "报告.txt", FileData: []byte("in")})
	m := r.bot.Next()
	if len(m.Attachments) != 1 || m.Attachments[0].Name != "报告.txt" {
		r.Fatalf("got %+v", m)
	}
	later := NewBot(r.T, r.build, r.service.Env()...)
	data, err := later.Fetch(m.Attachments[0])
	r.must(err)
	r.must(later.SendFile(r.Context(), m.At, platform.File{Name: "out.txt", Data: []byte(data + " out")}))
	if shown := r.service.Shown(m.At.Chat); len(shown) != 1 || shown[0].FileName != "out.txt" || string(shown[0].FileData) != "in out" {
		r.Errorf("shown %+v", shown)
	}
}

func (r *rig) throttle() {
	r.service.Throttle(1, time.Hour)
	r.bot.Post(r.first.At, "one")
	_, err := r.bot.Send(r.Context(), r.first.At, platform.Outgoing{Piece: r.bot.Format("two")[0]})
	if limit, _ := errors.AsType[platform.RateLimit](err); limit.Wait < 50*time.Minute || r.read(r.first.At.Chat) != "one" {
		r.Errorf("got %v, and shown %q", err, r.read(r.first.At.Chat))
	}
}

func (r *rig) unstored() {
	r.bot.Change(func(log *BotLog) { log.Failures = math.MaxInt })
	r.service.Say(Said{User: "7", Text: "keep"})
	r.bot.Await("the failure to store", func() bool { return r.bot.Log().Failures < math.MaxInt })
	r.stop()
	r.bot.Change(func(log *BotLog) { log.Failures = 0 })
	r.restart()
	if m := r.bot.Next(); m.Text != "keep" {
		r.Errorf("got %+v", m)
	}
}

func (r *rig) downtime() {
	r.stop()
	r.service.Say(Said{User: "7", Text: "missed"})
	r.restart()
	if m := r.bot.Next(); m.Text != "missed" {
		r.Errorf("got %+v", m)
	}
}

func (r *rig) unreachable() {
	r.stop()
	r.service.Close()
	_, err := r.bot.Send(r.Context(), r.first.At, platform.Outgoing{Piece: r.bot.Format("x")[0]})
	if err == nil || errors.As(err, new(platform.Refusal)) {
		r.Fatalf("got %v, which does not count as passing", err)
	}
	for _, line := range r.service.Env() {
		name, value, _ := strings.Cut(line, "=")
		if (strings.HasSuffix(name, "TOKEN") || strings.HasSuffix(name, "SECRET")) && strings.Contains(err.Error(), value) {
			r.Errorf("%q shows %s", err, name)
		}
	}
}
