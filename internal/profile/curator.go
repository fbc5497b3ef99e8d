package profile

import (
	"context"
	"errors"

	"hermes/internal/llm"
	"hermes/internal/llm/route"
	"hermes/internal/profile/subcommand"
	"hermes/internal/store/curation"
	"hermes/internal/store/usage"
	"hermes/internal/turn"
)

// Curator looks after the profile's skills.
func (p *Profile) Curator() curation.Curator {
	return curation.Curator{Config: p.Config, Ask: func(ctx context.Context, system, question string) (string, error) {
		model, err := p.lateModel("curator")
		if err != nil {
			return "", err
		}
		reply, err := model.Complete(route.WithAccount(ctx, usage.Account{Job: "curator"}), route.Call{Task: "curator", Whole: true, Request: llm.Request{
			System: system, Messages: []turn.Message{{From: turn.User, Text: p.Mask(question)}},
		}})
		return p.Mask(reply.Message.Text), p.agent.Masker.Error(errors.Join(err, p.DB.Flush()))
	}}
}

func (r *request) curator(ctx context.Context) (string, error) {
	commands := subcommand.Curator{
		Open:    func() (curation.Curator, error) { return r.profile.Curator(), nil },
		Confirm: func(question string) error { return errors.New(question + " Add --yes to go ahead") },
	}
	return listing(subcommand.Run(ctx, commands.Command(), r.args))
}
