package agent

import (
	"context"
	"errors"

	"hermes/internal/llm/route"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

// Become gives the conversation the setup of a profile that was reloaded. Its shells and processes
// stay if they are still where the new settings would have put them.
func (c *Conversation) Become(setup Setup, samePlace bool) (err error) {
	c.endReviews()
	if samePlace {
		err, setup.Start = setup.Start.Release(), c.Start
	} else {
		err = c.vacate()
	}
	c.setupMu.Lock()
	defer c.setupMu.Unlock()
	c.Setup = setup
	return err
}

// Choose changes the model and the personality between turns.
func (c *Conversation) Choose(model *route.Chain, personality string) {
	c.setupMu.Lock()
	defer c.setupMu.Unlock()
	c.Model, c.Personality = model, personality
}

// ToolsOf returns what a caller may call.
func (s Setup) ToolsOf(caller turn.Caller) tool.Set {
	if caller.Role == turn.Admin {
		return s.Tools
	}
	return s.MemberTools
}

// Current returns the setup, also while a turn runs.
func (c *Conversation) Current() Setup {
	c.setupMu.Lock()
	defer c.setupMu.Unlock()
	return c.Setup
}

var errMoved = errors.New("not run: the host or its limits were changed just now; see where your tools run, then call again")

// runCalls takes calls through the gate as the settings and the caller's rights stand now,
// which may not be as they stood when the turn began.
func (r *run) runCalls(ctx context.Context, calls []turn.ToolCall) error {
	moved, stop := r.catchUp(ctx)
	calling, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if stop != nil {
		cancel(tool.Skipped{Err: stop})
	} else if moved { // the calls were written for another place
		cancel(tool.Skipped{Err: errMoved})
	}
	err := r.Gate.Run(calling, r.env, r.tools, calls, r.emit, func(outcome tool.Outcome) error { return r.commitOutcome(ctx, outcome) })
	return errors.Join(stop, err, ctx.Err())
}

func (r *run) catchUp(ctx context.Context) (moved bool, err error) {
	if r.Follow != nil {
		err = r.Follow(ctx)
	}
	if err == nil && r.input.Admitted != nil {
		err = r.input.Admitted()
	}
	if err != nil {
		return false, err
	}
	if r.seats[r.input.Caller] == r.seat {
		return false, r.sit(ctx, r.input.Caller)
	}
	old := r.seat
	if err := r.settle(ctx, r.input.Caller); err != nil {
		r.seat = old
		return true, err
	}
	r.equip(r.input)
	return true, nil
}
