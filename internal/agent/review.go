package agent

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strings"
	"time"

	"hermes/internal/llm"
	"hermes/internal/llm/route"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

//go:embed review.md
var reviewPrompt string

const reviewGrace = 2 * time.Second

// worthReviewing is how many messages make a session worth a model call when it is left.
const worthReviewing = 12

// review asks the model, every ReviewEvery turns, what is worth remembering. It runs after the reply.
func (r *run) review() {
	if r.turns++; r.ReviewEvery == 0 || r.turns%r.ReviewEvery != 0 {
		return
	}
	if r.reviewing == nil {
		r.reviewing, r.stopReviews = context.WithCancel(context.Background())
	}
	ctx, review := r.reviewing, r.reviewer(r.env.Caller)
	r.reviews.Go(func() {
		if err := cmp.Or(r.Contain(func() error { return review(ctx) }), r.Sessions.Flush()); err != nil && ctx.Err() == nil {
			r.Log.Warn("memory review failed", "session", r.ID, "error", err)
		}
	})
}

// Review is a review now, of a session that is about to be left.
func (c *Conversation) Review(ctx context.Context, caller turn.Caller) error {
	return c.between(ctx, caller, func(turn.Event) {}, func(r *run) error {
		if r.ReviewEvery == 0 || len(r.messages) < worthReviewing || len(unanswered(r.messages)) > 0 {
			return nil
		}
		return r.reviewer(caller)(ctx)
	})
}

// reviewer returns a review of the conversation as it stands. That adds nothing to the transcript,
// and extends the last request so that the provider's cache serves it.
func (r *run) reviewer(caller turn.Caller) func(context.Context) error {
	tools := slices.DeleteFunc(slices.Clone(r.tools), func(t tool.Tool) bool { return t.Name != "memory" })
	model, env := r.Model, &tool.Env{Session: r.ID, Caller: caller, Shell: r.shell, Notice: func(string) {}}
	messages := append(slices.Clip(r.shown), turn.Message{From: turn.User, Text: strings.TrimSpace(reviewPrompt)})
	return func(ctx context.Context) error {
		if len(tools) == 0 || r.Shared { // where several talk, the notes would be on the wrong person
			return nil
		}
		ctx = r.Charge(ctx, caller)
		reply, err := model.Complete(ctx, route.Call{Session: r.ID, Task: "memory_review", Request: llm.Request{System: r.system, Messages: messages, Tools: r.specs}})
		if err != nil {
			return err
		}
		return r.Gate.Run(ctx, env, tools, reply.Message.Calls, func(turn.Event) {}, func(tool.Outcome) error { return nil })
	}
}

// endReviews gives reviews that are under way a moment to finish.
func (c *Conversation) endReviews() {
	if c.reviewing != nil {
		defer time.AfterFunc(reviewGrace, c.stopReviews).Stop()
		c.reviews.Wait()
		c.reviewing = nil
	}
}
