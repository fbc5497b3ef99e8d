package cli

import (
	"context"

	"github.com/spf13/cobra"

	"hermes/internal/profile"
	"hermes/internal/profile/subcommand"
	"hermes/internal/store/curation"
)

func (a *app) curatorCommand() *cobra.Command {
	command := subcommand.Curator{Confirm: a.confirm, Open: func() (curation.Curator, error) {
		cfg, err := a.config()
		// Only a pass that consolidates needs a model.
		return curation.Curator{Config: cfg, Ask: func(ctx context.Context, system, question string) (string, error) {
			p, err := profile.Open(cfg, profile.Overrides{})
			if err != nil {
				return "", err
			}
			defer p.Close()
			return p.Curator().Ask(ctx, system, question)
		}}, err
	}}.Command()
	command.SetOut(plainWriter{a.stdout})
	return command
}
