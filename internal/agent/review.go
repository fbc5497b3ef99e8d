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

// review asks the model, every ReviewEvery turns, what is worth remembering. It runs after the reply,
// adds nothing to the transcript, and extends the last request so that the provider's cache serves it.
func (r *run) review() {
	tools := slices.DeleteFunc(slices.Clone(r.tools), func(t tool.Tool) bool { return t.Name != "memory" })
	if r.turns++; r.ReviewEvery == 0 || r.turns%r.ReviewEvery != 0 || len(tools) == 0 || r.Shared { // where several talk, the notes would be on the wrong person
		return
	}
	if r.reviewing == nil {
		r.reviewing, r.stopReviews = context.WithCancel(context.Background())
	}
	ctx := r.charge(r.reviewing, r.env.Caller)
	model, env := r.Model, &tool.Env{Session: r.ID, Caller: r.env.Caller, Shell: r.env.Shell, Notice: func(string) {}}
	messages := append(slices.Clip(r.shown), turn.Message{From: turn.User, Text: strings.TrimSpace(reviewPrompt)})
	r.reviews.Go(func() {
		err := r.contain(func() error {
			reply, err := model.Complete(ctx, route.Call{Session: r.ID, Task: "memory_review", Request: llm.Request{System: r.system, Messages: messages, Tools: r.specs}})
			if err != nil {
				return err
			}
			return r.Gate.Run(ctx, env, tools, reply.Message.Calls, func(turn.Event) {}, func(tool.Outcome) error { return nil })
		})
		if err = cmp.Or(err, r.Sessions.Flush()); err != nil && ctx.Err() == nil {
			r.Log.Warn("memory review failed", "session", r.ID, "error", err)
		}
	})
}

// endReviews gives reviews that are under way a moment to finish.
func (c *Conversation) endReviews() {
	if c.reviewing != nil {
		defer time.AfterFunc(reviewGrace, c.stopReviews).Stop()
		c.reviews.Wait()
		c.reviewing = nil
	}
}
