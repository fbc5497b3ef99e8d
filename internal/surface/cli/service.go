package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/ops/service"
	"hermes/internal/store/presence"
	"hermes/internal/surface/gateway"
)

// serviceFlags choose a unit.
type serviceFlags struct {
	all, system, force bool
	runAs              string
}

// gatewayService is the unit that a command is about, installed or not.
type gatewayService struct {
	*app
	serviceFlags
	unit   service.Unit
	homes  []config.Home
	rivals []service.Unit // those that would serve one of the same profiles
}

func (a *app) serviceCommands() []*cobra.Command {
	var flags serviceFlags
	command := func(use, short string, run func(gatewayService, context.Context) error) *cobra.Command {
		command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
			s, err := a.gatewayService(flags)
			if err != nil {
				return err
			}
			if err = run(s, command.Context()); errors.Is(err, service.ErrNotInstalled) || errors.Is(err, service.ErrPython) {
				err = fmt.Errorf("%s: %w; run `%s`", s.unit.Name, err, s.commandLine("install"))
			}
			return err
		}}
		command.Flags().BoolVar(&flags.all, "all", false, "the gateway for every profile")
		command.Flags().BoolVar(&flags.system, "system", false, "a system service, not one of your own")
		command.Flags().StringVar(&flags.runAs, "run-as-user", "", "with --system: the user whose gateway it is")
		return command
	}
	install := command("install", "Have the gateway start at boot, and again if it fails", gatewayService.install)
	install.Flags().BoolVar(&flags.force, "force", false, "replace a unit file that differs")
	return []*cobra.Command{
		install,
		command("uninstall", "Stop the service and remove it", gatewayService.uninstall),
		command("start", "Start the service", gatewayService.start),
		command("stop", "Stop the gateway once its turns have ended", gatewayService.stop),
		command("restart", "Restart the gateway once its turns have ended", gatewayService.restart),
	}
}

func (a *app) gatewayService(flags serviceFlags) (s gatewayService, err error) {
	switch {
	case flags.runAs != "" && !flags.system:
		return s, usageErrorf("--run-as-user needs --system")
	case flags.all && a.profileFlag != "":
		return s, usageErrorf("give --profile or --all, not both")
	}
	machine, err := service.Here(a.env, flags.system, flags.runAs)
	if err != nil {
		return s, err
	}
	profiles, err := config.FindProfiles(machine.Env)
	if err != nil {
		return s, err
	}
	s = gatewayService{app: a, serviceFlags: flags, homes: make([]config.Home, 1)}
	if flags.all {
		s.homes, err = profiles.List()
	} else {
		s.homes[0], err = config.FindHome(machine.Env, a.profileFlag)
	}
	if err != nil {
		return s, err
	}
	var drain time.Duration
	for _, home := range s.homes {
		cfg, err := config.Load(home, machine.Env)
		if err != nil { // a broken config must not keep a gateway from being stopped
			cfg, err = config.LoadDefaults(home, machine.Env)
		}
		if err == nil {
			drain = max(drain, cfg.Agent.RestartDrainTimeout.Duration())
		}
		s.rivals = append(s.rivals, machine.Gateway(home, drain))
	}
	if s.unit = machine.GatewayForAll(profiles.Root, drain); !flags.all {
		s.unit, s.rivals[0] = s.rivals[0], s.unit
	}
	return s, nil
}

// commandLine spells another command for the same unit.
func (s gatewayService) commandLine(verb string) string {
	line := "hermes gateway " + verb
	if s.all {
		line += " --all"
	} else if s.profileFlag != "" {
		line += " -p " + s.homes[0].Profile
	}
	if s.system {
		line = "sudo " + line + " --system"
	}
	if s.runAs != "" {
		line += " --run-as-user " + s.runAs
	}
	return line
}

func (s gatewayService) install(ctx context.Context) error {
	done, err := s.unit.Install(ctx, s.force)
	if err != nil {
		return err
	}
	s.reportInstallation(s.unit, done)
	for _, rival := range s.rivals {
		if state, _ := rival.State(ctx); state.Installed {
			fmt.Fprintf(s.stdout, "%s is installed too, and whichever starts last stops the other. Uninstall one of them.\n", rival.Name)
		}
	}
	state, err := s.unit.State(ctx)
	if !state.Active {
		fmt.Fprintf(s.stdout, "Start it with `%s`.\n", s.commandLine("start"))
	} else if !done.Unchanged {
		fmt.Fprintf(s.stdout, "The old one runs until `%s`.\n", s.commandLine("restart"))
	}
	return err
}

func (a *app) reportInstallation(unit service.Unit, done service.Installation) {
	switch {
	case done.Unchanged:
		fmt.Fprintf(a.stdout, "%s is up to date.\n", unit.Path())
	case done.Python:
		fmt.Fprintf(a.stdout, "Replaced %s, which started the Python Hermes. The old file is %s.\n", unit.Path(), done.Backup)
	case done.Backup != "":
		fmt.Fprintf(a.stdout, "Replaced %s. The old file is %s.\n", unit.Path(), done.Backup)
	default:
		fmt.Fprintf(a.stdout, "Installed %s.\n", unit.Path())
	}
	if done.Advice != "" {
		fmt.Fprintln(a.stdout, done.Advice)
	}
}

// report says what was done to a unit, unless it failed.
func (a *app) report(err error, format string, unit service.Unit) error {
	if err == nil {
		fmt.Fprintf(a.stdout, format+"\n", unit.Name)
	}
	return err
}

func (s gatewayService) uninstall(ctx context.Context) error { return s.removeUnit(ctx, s.unit) }

func (a *app) removeUnit(ctx context.Context, unit service.Unit) error {
	if state, err := unit.State(ctx); !state.Installed {
		return a.report(err, "%s is not installed.", unit)
	}
	return a.report(unit.Uninstall(ctx), "Removed %s.", unit)
}

func (s gatewayService) start(ctx context.Context) error {
	return s.report(s.unit.Start(ctx), "Started %s. `hermes gateway status` shows how it does.", s.unit)
}

// reach acts on each unit that is active, and then signals each gateway that none of them started.
func (s gatewayService) reach(ctx context.Context, onUnit func(service.Unit) error, onProcess func(config.Home) error) (found bool, err error) {
	units, homes := []service.Unit{s.unit}, s.homes
	if s.all {
		units = append(units, s.rivals...)
	}
	for i, unit := range units {
		state, stateErr := unit.State(ctx)
		if err = errors.Join(err, stateErr); state.Active {
			found, err = true, errors.Join(err, onUnit(unit))
			homes = slices.DeleteFunc(slices.Clone(homes), func(home config.Home) bool { return i == 0 || home.Dir == unit.HermesHome })
		}
	}
	byProcess := map[int]config.Home{}
	for _, home := range homes {
		if holder, running := presence.Gateway(home); running {
			byProcess[holder.PID] = home
		}
	}
	for _, home := range byProcess {
		found, err = true, errors.Join(err, onProcess(home))
	}
	return found, err
}

func (s gatewayService) signal(signal syscall.Signal, format string) func(config.Home) error {
	return func(home config.Home) error {
		holder, _ := presence.Gateway(home) // Signal says if there is none
		pid, err := gateway.Signal(home, signal, signal == syscall.SIGTERM)
		if err == nil {
			fmt.Fprintf(s.stdout, format+"\n", pid)
		}
		if err == nil && len(holder.Profiles) > 1 {
			fmt.Fprintf(s.stdout, "That is for each of its profiles: %s.\n", plain(strings.Join(holder.Profiles, ", ")))
		}
		return err
	}
}

func (s gatewayService) stop(ctx context.Context) error {
	found, err := s.reach(ctx,
		func(unit service.Unit) error { return s.report(unit.Stop(ctx), "Stopped %s.", unit) },
		s.signal(syscall.SIGTERM, "Stopped the gateway, process %d."))
	if !found && err == nil {
		fmt.Fprintln(s.stdout, "No gateway is running.")
	}
	return err
}

func (s gatewayService) restart(ctx context.Context) error {
	found, err := s.reach(ctx,
		func(unit service.Unit) error {
			return s.report(unit.Restart(ctx), "%s will restart once its turns have ended.", unit)
		},
		s.signal(presence.RestartSignal, "The gateway, process %d, will restart once its turns have ended."))
	if !found && err == nil {
		return s.start(ctx)
	}
	return err
}
