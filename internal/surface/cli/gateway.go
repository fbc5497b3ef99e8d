package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/job/cron"
	"hermes/internal/job/curator"
	"hermes/internal/job/kanban"
	"hermes/internal/job/webhook"
	"hermes/internal/llm/provider"
	"hermes/internal/store/presence"
	"hermes/internal/surface/api"
	"hermes/internal/surface/dashboard"
	"hermes/internal/surface/gateway"
	"hermes/internal/surface/gateway/discord"
	"hermes/internal/surface/gateway/feishu"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/surface/gateway/slack"
	"hermes/internal/surface/gateway/telegram"
)

const exitRestart = 75 // EX_TEMPFAIL, on which the service manager starts us again

func adapters() map[string]platform.New {
	return map[string]platform.New{"telegram": telegram.New, "discord": discord.New, "slack": slack.New, "feishu": feishu.New}
}

func (a *app) gatewayCommand() *cobra.Command {
	command := a.runGatewayCommand("gateway")
	command.AddCommand(a.runGatewayCommand("run"), a.gatewayStatusCommand(), a.gatewayListCommand(), a.gatewaySetupCommand())
	command.AddCommand(a.serviceCommands()...)
	return command
}

func (a *app) runGatewayCommand(use string) *cobra.Command {
	var all, replace bool
	command := &cobra.Command{
		Use:               use + " [PROFILE...]",
		Short:             "Serve profiles to chat apps and OpenAI clients, in the foreground",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: a.completeProfiles,
		RunE: func(command *cobra.Command, names []string) error {
			if all && len(names) > 0 {
				return usageErrorf("name profiles or give --all, not both")
			}
			daemon := &gateway.Daemon{Env: a.env, Replace: replace, Adapters: adapters(), Echo: a.stderr}
			daemon.Services = []gateway.Service{api.New(daemon.Metrics), &cron.Service{}, &webhook.Service{}, &curator.Service{}}
			if err := a.chooseHomes(daemon, names, all); err != nil {
				return err
			}
			daemon.Services = append(daemon.Services, &kanban.Dispatcher{Env: envOf(a.env, daemon.Owner)})
			web := dashboard.NewService(a.dashboardOptions(daemon.Owner), a.stderr)
			daemon.Services = append(daemon.Services, web)
			return a.runDaemon(command.Context(), daemon.Run)
		},
	}
	command.Flags().BoolVar(&all, "all", false, "serve every profile, also those made later")
	command.Flags().BoolVar(&replace, "replace", false, "take over from a gateway that is running, and wait out faults instead of exiting")
	return command
}

func (a *app) chooseHomes(daemon *gateway.Daemon, names []string, all bool) error {
	profiles, err := config.FindProfiles(a.env)
	if err != nil {
		return err
	}
	var homes []config.Home
	for _, name := range names {
		home, err := profiles.Find(name)
		if err != nil {
			return err
		}
		if !slices.Contains(homes, home) {
			homes = append(homes, home)
		}
	}
	current, err := a.home()
	if len(names) == 0 && !all {
		if err != nil {
			return err
		}
		cfg, err := config.Load(current, a.env)
		if err != nil { // the daemon reports that
			cfg, err = config.LoadLastGood(current, a.env)
		}
		homes, all = []config.Home{current}, err == nil && cfg.Gateway.MultiplexProfiles
	}
	daemon.Homes, daemon.Owner = func() ([]config.Home, error) { return homes, nil }, current.Dir
	if all {
		daemon.Homes, daemon.Owner = profiles.List, profiles.Root
	} else if len(homes) == 1 {
		daemon.Owner = homes[0].Dir
	}
	return nil
}

// runDaemon drains at the first signal. A second ends the process, and loses nothing either.
func (a *app) runDaemon(ctx context.Context, run func(context.Context) error) error {
	program, err := os.Executable() // now, since an upgrade may replace the file
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// Having a handler also keeps a closed standard error from ending the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, presence.RestartSignal)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, append(a.stopSignals(), presence.RestartSignal)...)
	go func() {
		if <-signals == presence.RestartSignal {
			stop(gateway.ErrRestart)
		}
		stop(nil)
		signal.Stop(signals)
	}()
	switch err := run(ctx); {
	case errors.Is(err, context.Canceled):
		return nil
	case errors.Is(err, provider.ErrNotConfigured):
		return exitError{err, exitNotConfigured}
	case !errors.Is(err, gateway.ErrRestart):
		return err
	case a.env["SYSTEMD_EXEC_PID"] == strconv.Itoa(os.Getpid()):
		return exitError{errors.New("exiting for systemd to start it again"), exitRestart}
	}
	if a.underNohup { // the new program would not inherit a handler
		signal.Ignore(syscall.SIGHUP)
	}
	return fmt.Errorf("restart %s: %w", program, syscall.Exec(program, append([]string{program}, a.args...), a.env.Pairs()))
}

// refuseIfServed keeps a profile's folder from being moved under a running gateway.
func refuseIfServed(home config.Home) error {
	if holder, running := presence.Gateway(home); running {
		return fmt.Errorf("a gateway (process %d) serves profile %s; stop it first", holder.PID, home.Profile)
	}
	return nil
}
