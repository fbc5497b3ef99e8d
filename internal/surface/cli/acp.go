package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"hermes/internal/profile"
	"hermes/internal/surface/acp"
)

func (a *app) acpCommand() *cobra.Command {
	var check bool
	command := &cobra.Command{
		Use:     "acp",
		Short:   "Serve an editor over the Agent Client Protocol, on standard input and output",
		Args:    cobra.NoArgs,
		Version: version(),
		RunE: func(command *cobra.Command, _ []string) error {
			if check {
				return a.checkACP()
			}
			ctx, stop := a.untilPeerLeaves(command.Context())
			defer stop()
			return acp.Serve(ctx, acp.Options{
				In: a.stdin, Out: a.stdout, Log: a.stderr, Config: a.config, User: localCaller().ID, Version: command.Version,
			})
		},
	}
	command.Flags().BoolVar(&check, "check", false, "only check that a session could start")
	return command
}

func (a *app) checkACP() error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	p, err := profile.Open(cfg, profile.Overrides{})
	if err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, "Ready for an editor, as profile "+cfg.Home.Profile+".")
	return p.Close()
}
