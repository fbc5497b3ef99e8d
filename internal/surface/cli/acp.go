package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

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
			ctx, stop := untilPeerLeaves(command.Context())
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

// untilPeerLeaves lets a server on standard output clean up, whether it is signalled or its pipe breaks.
func untilPeerLeaves(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second signal ends the process
	return ctx, stop
}
