package profile

import (
	"cmp"
	"context"
	"slices"

	"hermes/internal/llm"
	"hermes/internal/llm/route"
	"hermes/internal/store/session"
	"hermes/internal/store/usage"
	"hermes/internal/turn"
)

// Seed starts a session with a history that the caller's own program kept.
func (p *Profile) Seed(id string, caller turn.Caller, history []turn.Message) error {
	return p.Sessions.Seed(session.Opening{ID: id, Source: caller.Surface, UserID: caller.ID}, p.masked(history))
}

// Chore answers with one metered model call, outside any session and with no tools.
func (p *Profile) Chore(ctx context.Context, caller turn.Caller, instructions string, message turn.Message) (llm.Reply, error) {
	return p.once(ctx, cmp.Or(p.agent.Titler, p.model), "client_chore", caller, instructions, message)
}

func (p *Profile) once(ctx context.Context, model *route.Chain, task string, caller turn.Caller, instructions string, message turn.Message) (llm.Reply, error) {
	masker := p.agent.Masker
	ctx = route.WithAccount(ctx, usage.Account{User: caller.ID + "@" + caller.Surface, Member: caller.Role != turn.Admin})
	reply, err := model.Complete(ctx, route.Call{
		Task: task, Request: llm.Request{System: masker.Mask(instructions), Messages: p.masked([]turn.Message{message})},
	})
	reply.Message.Text = masker.Mask(reply.Message.Text)
	return reply, masker.Error(cmp.Or(err, p.Sessions.Flush()))
}

// MaskArguments hides secrets in a call's arguments, as the transcript does.
func (p *Profile) MaskArguments(arguments string) string { return p.agent.Masker.MaskJSON(arguments) }

func (p *Profile) masked(messages []turn.Message) []turn.Message {
	messages = slices.Clone(messages)
	for i, message := range messages {
		messages[i].Text = p.agent.Masker.Mask(message.Text)
	}
	return messages
}
