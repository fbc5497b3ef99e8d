package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"hermes/internal/guard/quote"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/toolset/sendtool"
	"hermes/internal/turn"
)

const (
	progressLines = 12
	// maxDraft is more than any platform shows in one message, which is all that a draft takes.
	maxDraft = 64 << 10
	// settleTime bounds how long a reply waits for the last edits of its view.
	settleTime = 5 * time.Second
)

// view shows a turn while it runs: typing, tool progress, and text as it is written. None of that is
// stored, and the turn never waits for it.
type view struct {
	adapter            platform.Adapter
	to                 platform.Target
	replyTo            string
	progressMode       string
	streaming, interim bool
	interval           time.Duration
	contain            func(func()) bool
	ctx                context.Context
	close              context.CancelFunc

	mu     sync.Mutex
	panels []*panel // oldest first
	text   *panel   // where text goes, if any has come since the last call
	calls  *panel
	steps  []step

	// Set while the painter runs.
	dirty, finish chan struct{}
	painted       chan struct{}
	abort         context.CancelFunc
}

// panel is one message of a view.
type panel struct {
	text     []byte
	isText   bool
	complete bool // all its pieces are to be sent, not just the first
	// For the painter alone.
	id, shown string
	sent      int
	broken    bool
}

type step struct{ call, name, line string }

func (x *exchange) newView(ctx context.Context, isMessage bool) *view {
	display := x.cfg.Display.Platforms[x.Platform]
	v := &view{
		adapter: x.link.adapter, to: x.At, replyTo: x.letter(x.envelope, "").ReplyTo, contain: x.contain,
		progressMode: cmp.Or(display.ToolProgress, x.cfg.Display.ToolProgress, map[string]string{"telegram": "off"}[x.Platform], "all"),
		streaming:    display.Streaming == "on" || display.Streaming == "" && x.cfg.Streaming.Enabled,
		interim:      x.cfg.Display.InterimAssistantMessages, interval: x.cfg.Streaming.EditInterval.Duration(),
	}
	if v.ctx, v.close = context.WithCancel(ctx); isMessage {
		go v.contain(func() { v.adapter.Working(v.ctx, v.to, x.ID) })
	}
	return v
}

func (v *view) show(event turn.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch event.Kind {
	case turn.EventText:
		if v.text == nil {
			v.text = &panel{isText: true}
			v.panels = append(v.panels, v.text)
		}
		if v.text.text = append(v.text.text, event.Text...); !v.streaming {
			return
		}
	case turn.EventRetry:
		if v.text != nil {
			v.text.text = nil
		}
		return
	case turn.EventToolOutput:
		v.track(event)
	case turn.EventToolStart, turn.EventToolEnd:
		if v.text != nil { // what the model said before it called a tool
			if v.text.complete = v.interim || v.streaming; v.text.complete {
				v.calls = nil
			}
			v.text = nil
		}
		v.track(event)
	default:
		return
	}
	if v.dirty == nil {
		var ctx context.Context
		ctx, v.abort = context.WithCancel(v.ctx)
		dirty, finish, painted := make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
		v.dirty, v.finish, v.painted = dirty, finish, painted
		go func() {
			defer close(painted)
			v.contain(func() { v.painter(ctx, dirty, finish) })
		}()
	}
	select {
	case v.dirty <- struct{}{}:
	default:
	}
}

// track keeps one message with a line for each of the latest calls.
func (v *view) track(event turn.Event) {
	call := event.Tool
	if v.progressMode == "off" || call.Name == "clarify" {
		return
	}
	width := map[bool]int{false: 60, true: 300}[v.progressMode == "verbose"]
	line := strings.TrimSpace(call.Name + " " + quote.OneLine(call.Summary, width))
	at := slices.IndexFunc(v.steps, func(s step) bool { return s.call == call.CallID })
	switch {
	case event.Kind == turn.EventToolStart && v.calls == nil:
		v.calls, v.steps = &panel{}, nil
		v.panels = append(v.panels, v.calls)
		fallthrough
	case event.Kind == turn.EventToolStart && (v.progressMode != "new" || v.steps[len(v.steps)-1].name != call.Name):
		v.steps = append(v.steps[max(0, len(v.steps)-progressLines+1):], step{call.CallID, call.Name, "… " + line})
	case at < 0 || v.calls == nil:
		return
	case event.Kind == turn.EventToolOutput:
		v.steps[at].line = "… " + line + "\n  " + quote.OneLine(event.Text, width)
	case call.Failure != "":
		v.steps[at].line = "✗ " + line + ": " + quote.OneLine(call.Failure, width)
	default:
		v.steps[at].line = "✓ " + line
	}
	var lines []string
	for _, s := range v.steps {
		lines = append(lines, s.line)
	}
	v.calls.text = []byte(quote.Fence(strings.Join(lines, "\n")))
}

// painter brings the chat up to date, at most once an interval, and a last time when the turn ends.
func (v *view) painter(ctx context.Context, dirty, finish <-chan struct{}) {
	for ended := false; !ended && ctx.Err() == nil; {
		select {
		case <-dirty:
		case <-finish:
			ended = true
		case <-ctx.Done():
		}
		v.mu.Lock()
		panels := slices.Clone(v.panels)
		v.mu.Unlock()
		for _, p := range panels {
			v.paint(ctx, p)
		}
		select {
		case <-time.After(v.interval):
		case <-finish:
		case <-ctx.Done():
		}
	}
}

func (v *view) paint(ctx context.Context, p *panel) {
	v.mu.Lock()
	complete, text := p.complete, p.text
	if !complete {
		text = text[:min(len(text), maxDraft)]
	}
	markdown, drafting := strings.ToValidUTF8(string(text), ""), p.isText && !complete
	skip := drafting && (!v.streaming || p != v.text) || p.broken || markdown == p.shown && (p.sent > 0 || !complete)
	v.mu.Unlock()
	if skip {
		return
	}
	if p.shown = markdown; p.isText {
		markdown = sendtool.Parse(markdown).Text
	}
	// The first words may yet turn out to be a silence or a tag.
	if strings.TrimSpace(markdown) == "" || isSilence(markdown) || drafting && len(markdown) <= len("[SILENT]") {
		return
	}
	pieces := v.adapter.Format(markdown)
	if !complete {
		pieces = pieces[:min(len(pieces), 1)]
	}
	for i, piece := range pieces {
		err := persist(ctx, 1, func() (err error) {
			message := platform.Outgoing{Piece: piece}
			switch {
			case i > 0:
				_, err = v.adapter.Send(ctx, v.to, message)
			case p.id != "":
				err = v.adapter.Edit(ctx, v.to, p.id, message)
			default:
				if p.isText {
					message.ReplyTo = v.replyTo
				}
				p.id, err = v.adapter.Send(ctx, v.to, message)
			}
			return err
		})
		if _, p.broken = errors.AsType[platform.Refusal](err); complete {
			p.sent++
		}
	}
}

// settle ends the view of one turn, and returns the message that holds a draft of its reply, if one does.
func (v *view) settle() (draft string) {
	v.mu.Lock()
	text, finish, painted, abort := v.text, v.finish, v.painted, v.abort
	v.text, v.dirty, v.finish = nil, nil, nil
	v.mu.Unlock()
	if finish != nil {
		close(finish)
		defer time.AfterFunc(settleTime, abort).Stop()
		<-painted
		abort()
	}
	v.panels, v.calls, v.steps = nil, nil, nil
	if text == nil {
		return ""
	}
	return text.id
}
