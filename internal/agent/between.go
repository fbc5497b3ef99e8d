package agent

import (
	"context"
	"errors"

	"hermes/internal/tool"
	"hermes/internal/turn"
)

// Prefix returns what every request of the conversation starts with.
func (c *Conversation) Prefix(ctx context.Context, caller turn.Caller, emit turn.Emit) (system string, tools []turn.ToolSpec, err error) {
	err = c.between(ctx, caller, emit, func(r *run) error {
		system, tools = r.system, r.specs
		return nil
	})
	return system, tools, err
}

// between gives fn the conversation as a turn would have it, without starting one.
func (c *Conversation) between(ctx context.Context, caller turn.Caller, emit turn.Emit, fn func(*run) error) error {
	unlock, err := c.Sessions.Lock(c.ID)
	if err != nil {
		return err
	}
	defer unlock()
	r := &run{Conversation: c, emit: emit}
	if err := r.load(); err != nil {
		return err
	}
	if err := r.settle(ctx, caller); err != nil {
		return err
	}
	return errors.Join(fn(r), c.Sessions.Flush())
}

// Call takes one call of the caller's own through the gate. It leaves no trace in the transcript.
// It may name one of extra, which are tools of the program's own.
func (c *Conversation) Call(ctx context.Context, input Input, call turn.ToolCall, emit turn.Emit, extra ...tool.Tool) (outcome tool.Outcome, err error) {
	err = c.between(ctx, input.Caller, emit, func(r *run) error {
		r.tools = append(extra, r.tools...)
		r.equip(input)
		outcome, err = r.call(ctx, call)
		return err
	})
	return outcome, err
}

func (r *run) call(ctx context.Context, call turn.ToolCall) (outcome tool.Outcome, err error) {
	err = r.Gate.Run(ctx, r.env, r.tools, []turn.ToolCall{call}, func(turn.Event) {}, func(o tool.Outcome) error {
		outcome = o
		return nil
	})
	return outcome, err
}
