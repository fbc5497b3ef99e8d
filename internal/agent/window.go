package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"hermes/internal/agent/compress"
	"hermes/internal/store/session"
	"hermes/internal/turn"
)

// transcript is a session as one turn holds it.
type transcript struct {
	view     session.View
	messages []turn.Message // those that the view does not hide
	shown    []turn.Message // what the model sees of them
	tokens   int            // an estimate of shown
}

func (r *run) load() (err error) {
	if r.view, r.messages, err = r.Sessions.Context(r.ID); err != nil {
		return err
	}
	for i, message := range r.messages {
		r.messages[i] = r.stamp(message)
	}
	r.show(r.view)
	return nil
}

func (t *transcript) show(view session.View) {
	t.view, t.messages = view, slices.DeleteFunc(t.messages, view.Hides)
	t.shown = compress.Render(view, t.messages)
	t.tokens = compress.MessageTokens(t.shown...)
}

// remember adds a committed message to what the model sees.
func (r *run) remember(message turn.Message) {
	message = r.stamp(message)
	r.messages, r.shown = append(r.messages, message), append(r.shown, message)
	r.tokens += compress.MessageTokens(message)
}

// stamp puts the time on a user's message. In the system prompt it would change earlier bytes.
func (r *run) stamp(message turn.Message) turn.Message {
	if message.From == turn.User {
		message.Text += message.Time.In(r.Location).Format("\n\n[Mon 2006-01-02 15:04 MST]")
	}
	return message
}

func (r *run) fixedTokens() int { return compress.Tokens(r.system) + compress.ToolTokens(r.specs) }

// size returns the next request's tokens: as the provider last counted them where it has, and as estimated.
func (r *run) size() (best, estimate int) {
	estimate = r.fixedTokens() + r.tokens
	for i, message := range slices.Backward(r.shown) {
		if message.From != turn.Assistant {
			continue
		}
		// Some servers report nothing, or only what was left after they cut the prompt.
		if best = message.Context + compress.MessageTokens(r.shown[i+1:]...); message.ID > r.view.Made && message.Context > 0 && best > estimate/3 {
			return best, estimate
		}
		break
	}
	return estimate, estimate
}

// counted is the provider's count where it runs above the estimate, as far as that is credible.
func counted(size, estimate int) int { return min(max(size, estimate), 3*estimate) }

// fit compresses the transcript if it has reached the threshold. A failure loses nothing, so the
// turn goes on, and tries again only if the provider refuses the request.
func (r *run) fit(ctx context.Context) {
	if !r.Compression.Enabled || r.cannotFit {
		return
	}
	size, _ := r.size()
	window := r.Model.ContextWindow(ctx, size)
	if !compress.Due(r.Compression, r.view, size, window) {
		return
	}
	if err := r.compress(ctx, r.job(window)); err != nil && !errors.Is(err, compress.ErrNothing) && ctx.Err() == nil {
		r.cannotFit = true
		r.notice("the conversation was not compressed, and nothing of it was dropped: " + err.Error())
	}
}

// refit compresses after the provider has refused a request for its size.
func (r *run) refit(ctx context.Context) error {
	size, _ := r.size()
	// The error need not name the window, but it is smaller than the request.
	window := min(r.Model.ContextWindow(ctx, size), size*9/10)
	err := r.compress(ctx, r.job(window))
	if last := r.shown[len(r.shown)-1]; errors.Is(err, compress.ErrNothing) && last.From == turn.User {
		if tokens := compress.MessageTokens(last); tokens > window/2 {
			return fmt.Errorf("your message alone is about %d tokens; /undo it, then send less or name a file to read", tokens)
		}
	}
	return err
}

func (r *run) job(window int) compress.Job {
	size, estimate := r.size()
	return compress.Job{
		Compression: r.Compression, Session: r.ID, View: r.view, Messages: r.messages, Fixed: r.fixedTokens(),
		Window:     window * estimate / counted(size, estimate), // where the estimate runs low, so much less fits
		Summariser: cmp.Or(r.Summariser, r.Model),
	}
}

func (r *run) compress(ctx context.Context, job compress.Job) error {
	size, estimate := r.size()
	view, err := job.Run(ctx)
	if err != nil {
		return err
	}
	view.Summary = r.Masker.Mask(view.Summary)
	// Later requests are compared with it in the provider's count.
	before := counted(size, estimate)
	view.Tokens = view.Tokens * before / estimate
	if err := r.Sessions.SetView(r.ID, view); err != nil {
		return err
	}
	r.show(view)
	r.notice(fmt.Sprintf("compressed the conversation from about %d tokens to %d; the originals are kept", before, view.Tokens))
	return nil
}

// Compress summarises the conversation now. It keeps the last turns as they are, or protect_last_n
// messages if turns is 0, and favours topic if there is one.
func (c *Conversation) Compress(ctx context.Context, caller turn.Caller, turns int, topic string, emit turn.Emit) error {
	return c.between(ctx, caller, emit, func(r *run) error {
		size, _ := r.size()
		job := r.job(c.Model.ContextWindow(ctx, size))
		job.Asked, job.Topic = true, c.Masker.Mask(topic)
		for i, message := range slices.Backward(r.messages) {
			if turns > 0 && message.From == turn.User && !message.Aside {
				job.ProtectLastN, turns = len(r.messages)-i, turns-1
			}
		}
		return r.compress(c.Charge(ctx, caller), job)
	})
}

// Fill is what the next request would hold, in tokens.
type Fill struct {
	Window, Used           int
	Tools, System, History int // estimates of the parts
}

// Fill measures the conversation without calling the model.
func (c *Conversation) Fill(ctx context.Context, caller turn.Caller, emit turn.Emit) (fill Fill, err error) {
	err = c.between(ctx, caller, emit, func(r *run) error {
		fill = Fill{Tools: compress.ToolTokens(r.specs), System: compress.Tokens(r.system), History: r.tokens}
		fill.Used, _ = r.size()
		fill.Window = c.Model.ContextWindow(ctx, math.MaxInt)
		return nil
	})
	return fill, err
}
