package agent

import (
	"context"
	"slices"

	"hermes/internal/turn"
)

// Steer hands a message to the running turn, which reads it after its current tool calls.
func (c *Conversation) Steer(input Input) {
	c.steeringMu.Lock()
	defer c.steeringMu.Unlock()
	c.steering = append(c.steering, input)
}

// Unheard takes back the messages that no turn has read.
func (c *Conversation) Unheard() []Input {
	return c.takeSteering(func(Input) bool { return true })
}

func (c *Conversation) takeSteering(wanted func(Input) bool) (taken []Input) {
	c.steeringMu.Lock()
	defer c.steeringMu.Unlock()
	c.steering = slices.DeleteFunc(c.steering, func(input Input) bool {
		if wanted(input) {
			taken = append(taken, input)
		}
		return wanted(input)
	})
	return taken
}

// hear commits the steering messages. A member's must not run with an admin's rights, so those
// wait for a turn of their own.
func (r *run) hear(ctx context.Context) error {
	for _, input := range r.takeSteering(func(input Input) bool { return input.Caller.Role >= r.env.Caller.Role }) {
		input = r.inWords(ctx, input)
		if err := r.commit(turn.Message{From: turn.User, Text: r.Masker.Mask(input.joined("")), Images: input.Images, Aside: true}, input.Stored); err != nil {
			return err
		}
	}
	return nil
}
