package agent

import (
	"context"
	"errors"

	"hermes/internal/turn"
)

const restarted = "[Hermes was restarted in the middle of this turn. Carry on from here, and do not repeat what is done.]"

// resume goes on with the turn that the transcript ends in. If that has its reply, the model is not asked.
func (r *run) resume(ctx context.Context) (string, error) {
	if len(r.messages) == 0 {
		return "", errors.New("the session was deleted in the middle of this turn; send the message again")
	}
	last := r.messages[len(r.messages)-1]
	if last.From == turn.Assistant && last.Finish != turn.FinishInterrupted {
		return last.Text, cutShort(last.Finish)
	}
	if err := r.settle(ctx, r.input.Caller); err != nil {
		return "", err
	}
	r.equip(r.input)
	if last.From != turn.User {
		if err := r.commit(turn.Message{From: turn.User, Text: restarted, Aside: true}); err != nil {
			return "", err
		}
	}
	return r.loop(ctx)
}
