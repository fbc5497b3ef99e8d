package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/ops/service"
	"hermes/internal/surface/dashboard"
)

type dashboardFlags struct {
	host                                   string
	port                                   int
	noOpen, noLink, status, stop, insecure bool
}

func (f *dashboardFlags) addAddress(command *cobra.Command) {
	command.Flags().StringVar(&f.host, "host", "", "listen on this `address`, not dashboard.host (127.0.0.1); any other needs a password")
	command.Flags().IntVar(&f.port, "port", 0, "listen on this `port`, not dashboard.port (9119); 0 picks a free one")
}

func (f dashboardFlags) address(command *cobra.Command, settings config.Dashboard) (string, error) {
	if f.port < 0 || f.port > 65535 {
		return "", usageErrorf("--port takes a number from 0 to 65535")
	} else if command.Flags().Changed("port") {
		settings.Port = f.port
	}
	settings.Host = cmp.Or(f.host, settings.Host)
	return dashboard.Address(settings), nil
}

func (a *app) dashboardOptions(owner string) dashboard.Options {
	return dashboard.Options{Inherited: a.env, Env: envOf(a.env, owner), User: func() string { return localCaller().ID }, Deliver: a.flushOutbox}
}

func (a *app) dashboardCommand() *cobra.Command {
	var f dashboardFlags
	command := &cobra.Command{
		Use: "dashboard", Short: "Serve the web dashboard and chat, for every profile", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			home, err := a.home()
			switch {
			case err != nil:
				return err
			case f.insecure:
				return usageErrorf("the dashboard equals a shell, so it always needs a sign-in; leave out --insecure")
			case f.status || f.stop:
				return a.reachDashboards(command.Context(), home, f.stop)
			}
			return a.serveDashboard(command, home, f)
		},
	}
	f.addAddress(command)
	flags := command.Flags()
	flags.BoolVar(&f.noOpen, "no-open", false, "do not open a browser")
	flags.BoolVar(&f.noLink, "no-link", false, "print no sign-in link, as when the output goes to a log")
	flags.BoolVar(&f.status, "status", false, "show where it is running")
	flags.BoolVar(&f.stop, "stop", false, "stop it, once its turns have ended")
	flags.BoolVar(&f.insecure, "insecure", false, "refused")
	flags.Lookup("insecure").Hidden = true
	command.AddCommand(a.dashboardServiceCommand("install", "Have the dashboard start now, and at boot"), a.dashboardServiceCommand("uninstall", "Stop the service and remove it"),
		&cobra.Command{Use: "link", Short: "Print a link that signs in to the running dashboard", Args: cobra.NoArgs, RunE: a.inHome(func(home config.Home, _ []string) error {
			running := dashboard.Running(home.Root)
			if len(running) == 0 {
				return errNoDashboard()
			}
			link, err := dashboard.Link(home, running[0].Address, false)
			if err == nil {
				fmt.Fprintln(a.stdout, link)
			}
			return err
		})},
		&cobra.Command{Use: "logout", Short: "Sign every browser out, and void every link", Args: cobra.NoArgs, RunE: a.inHome(func(home config.Home, _ []string) error {
			err := dashboard.SignOutAll(home.Root)
			if err == nil {
				fmt.Fprintln(a.stdout, "Every browser is signed out.")
			}
			return err
		})})
	return command
}

func errNoDashboard() error {
	return exitError{errors.New("no dashboard is running; start one with `hermes dashboard`"), exitNotRunning}
}

func (a *app) serveDashboard(command *cobra.Command, home config.Home, f dashboardFlags) error {
	server := dashboard.New(home, a.dashboardOptions(home.Dir))
	settings, err := server.Settings()
	if err != nil {
		return err
	}
	address, err := f.address(command, settings)
	if err != nil {
		return err
	}
	for _, other := range dashboard.Running(home.Root) {
		if !f.noLink && (other.Address == address || f.host == "" && !command.Flags().Changed("port")) {
			fmt.Fprintf(a.stdout, "The dashboard is already running, as process %d.\n", other.PID)
			return a.invite(home, other.Address, f)
		}
	}
	return a.runDaemon(command.Context(), func(ctx context.Context) error {
		if address, err = server.Listen(address, dashboard.Alone); err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "The dashboard is at http://%s.\n", address)
		if !dashboard.OnLoopback(address) && !strings.HasPrefix(settings.PublicURL, "https:") {
			fmt.Fprintln(a.stderr, "warning: without a TLS proxy, the password and all that you see cross the network in the clear; `ssh -L` needs neither")
		}
		if err = a.invite(home, address, f); err == nil {
			<-ctx.Done()
		}
		if turns := server.Busy(); turns > 0 {
			fmt.Fprintf(a.stderr, "Stopping once %d running turns have ended; interrupt again to stop now.\n", turns)
		}
		patience, cancel := context.WithTimeout(context.Background(), server.Patience())
		defer cancel()
		server.Shutdown(patience)
		return cmp.Or(err, context.Cause(ctx))
	})
}

// invite prints a sign-in link, and opens a browser if there is a screen.
func (a *app) invite(home config.Home, address string, f dashboardFlags) error {
	if f.noLink {
		fmt.Fprintln(a.stdout, "`hermes dashboard link` prints a link that signs in.")
		return nil
	}
	link, err := dashboard.Link(home, address, false)
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "\n  %s\n\nThat link signs in for the next hour, and whoever has it can run commands as you.\n", link)
	if _, port, _ := net.SplitHostPort(address); a.env["SSH_CONNECTION"] != "" && dashboard.OnLoopback(address) {
		fmt.Fprintf(a.stdout, "To open it on your own machine, first run there: ssh -L %s:%s THIS-SERVER\n", port, address)
	}
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	} else if a.env["DISPLAY"]+a.env["WAYLAND_DISPLAY"] == "" {
		return nil
	}
	if f.noOpen {
		return nil
	}
	// Other users can read a program's arguments, so the browser gets a link that works only once.
	if link, err = dashboard.Link(home, address, true); err != nil {
		return err
	}
	browser := exec.Command(opener, link)
	browser.Env, browser.SysProcAttr = a.env.ForOtherProfile().Pairs(), detached()
	go func() { _ = browser.Run() }() // the link is on the screen
	return nil
}

func (a *app) reachDashboards(ctx context.Context, home config.Home, stop bool) (failures error) {
	running := dashboard.Running(home.Root)
	if len(running) == 0 && !stop {
		return errNoDashboard()
	} else if len(running) == 0 {
		fmt.Fprintln(a.stdout, "No dashboard is running.")
	}
	for _, holder := range running {
		switch {
		case !stop:
			fmt.Fprintf(a.stdout, "http://%s, process %d%s\n", holder.Address, holder.PID, map[bool]string{true: ", the gateway"}[holder.Kind != dashboard.Alone])
		case holder.Kind != dashboard.Alone:
			failures = errors.Join(failures, errors.New("the gateway serves the dashboard; switch that off with `hermes -p default config set dashboard.enabled false`"))
		default:
			err := dashboard.Stop(ctx, home.Root, holder)
			if failures = errors.Join(failures, err); err == nil {
				fmt.Fprintf(a.stdout, "Stopped the dashboard, process %d.\n", holder.PID)
			}
		}
	}
	return failures
}

func (a *app) dashboardServiceCommand(use, short string) *cobra.Command {
	var f dashboardFlags
	var unitFlags serviceFlags
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		if unitFlags.runAs != "" && !unitFlags.system {
			return usageErrorf("--run-as-user needs --system")
		}
		machine, err := service.Here(a.env, unitFlags.system, unitFlags.runAs)
		if err != nil {
			return err
		}
		home, err := config.FindHome(machine.Env, config.DefaultProfile)
		if err != nil {
			return err
		} else if use == "uninstall" {
			return a.removeUnit(command.Context(), machine.Dashboard(home.Root, 0))
		}
		// The service inherits nothing from this shell, so a password in it must not count.
		server := dashboard.New(home, dashboard.Options{Inherited: machine.Env.ForOtherProfile()})
		settings, err := server.Settings()
		address, addressErr := f.address(command, settings)
		if err := cmp.Or(err, addressErr, server.MayListen(address)); err != nil {
			return err
		}
		var given []string
		for _, name := range []string{"host", "port"} {
			if flag := command.Flags().Lookup(name); flag.Changed {
				given = append(given, "--"+name, flag.Value.String())
			}
		}
		return a.installDashboard(command.Context(), machine.Dashboard(home.Root, server.Patience(), given...), unitFlags.force, address)
	}}
	command.Flags().BoolVar(&unitFlags.system, "system", false, "a system service, not one of your own")
	command.Flags().StringVar(&unitFlags.runAs, "run-as-user", "", "with --system: the user whose profiles it serves")
	if use == "install" {
		f.addAddress(command)
		command.Flags().BoolVar(&unitFlags.force, "force", false, "replace a unit file that differs")
	}
	return command
}

func (a *app) installDashboard(ctx context.Context, unit service.Unit, force bool, address string) error {
	done, err := unit.Install(ctx, force)
	if err != nil {
		return err
	}
	a.reportInstallation(unit, done)
	start := unit.Start
	if done.Backup != "" { // the old one may be running
		start = unit.Restart
	}
	if err = start(ctx); err == nil {
		fmt.Fprintf(a.stdout, "Started %s at http://%s. `hermes dashboard link` prints a link that signs in.\n", unit.Name, address)
	}
	return err
}
