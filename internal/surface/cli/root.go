// Package cli is the hermes command: it parses the command line and renders turns as text.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"hermes/internal/config"
)

// Exit codes.
const (
	exitFailure       = 1
	exitUsage         = 2
	exitNotConfigured = 78 // EX_CONFIG
	exitInterrupted   = 130
)

// Process is all that the command takes from the operating system.
type Process struct {
	Args           []string // without the program's name
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// app is one run of the command.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	env            config.Env
	args           []string
	underNohup     bool // read at the start, since running a command changes the answer

	root             *cobra.Command
	profileFlag      string
	ignoreUserConfig bool
	lines            *lineReader
}

// Main runs the command and returns its exit code.
func Main(ctx context.Context, process Process) int {
	a := &app{stdin: process.Stdin, stdout: process.Stdout, stderr: process.Stderr, env: config.ParseEnv(process.Env), args: process.Args}
	a.underNohup = signal.Ignored(syscall.SIGHUP)
	a.root = a.rootCommand()
	a.root.SetArgs(joinOptionalValues(process.Args, a.isCommand))
	a.root.SetIn(a.stdin)
	a.root.SetOut(a.stdout)
	a.root.SetErr(a.stderr)
	return a.execute(ctx)
}

// Commands returns the tree of commands, for writing the manual.
func Commands() *cobra.Command { return new(app).rootCommand() }

// Parse checks a command line without running it.
func Parse(args []string) error {
	a := &app{}
	a.root = a.rootCommand()
	command, rest, err := a.root.Find(joinOptionalValues(args, a.isCommand))
	if err == nil {
		err = command.ParseFlags(rest)
	}
	return cmp.Or(err, command.ValidateArgs(command.Flags().Args()))
}

func (a *app) rootCommand() *cobra.Command {
	root := a.chatCommand("hermes", "oneshot", "z")
	root.Short = "A self-hosted AI agent for people who run servers"
	root.Example = `  hermes -z "find what fills this disk and write a report"
  journalctl -u nginx -n 200 | hermes -z "why is this failing?"
  hermes -c -z "now clear the old logs"`
	root.SilenceErrors, root.SilenceUsage = true, true
	root.Version = version()
	root.Flags().BoolP("version", "V", false, "print the version and commit")
	root.PersistentFlags().StringVarP(&a.profileFlag, "profile", "p", "", "use this profile")
	root.PersistentFlags().BoolVar(&a.ignoreUserConfig, "ignore-user-config", false, "use the defaults instead of config.yaml")
	_ = root.RegisterFlagCompletionFunc("profile", a.completeProfiles) // the flag exists
	root.AddCommand(
		a.chatCommand("chat", "query", "q"),
		a.setupCommand(),
		a.modelCommand(),
		a.fallbackCommand(),
		a.authCommand(),
		a.toolsCommand(),
		a.statusCommand(),
		a.gatewayCommand(),
		a.acpCommand(),
		a.dashboardCommand(),
		a.cronCommand(),
		a.pauseCommand(true),
		a.pauseCommand(false),
		a.kanbanCommand(),
		a.webhookCommand(),
		a.curatorCommand(),
		a.mcpCommand(),
		a.hooksCommand(),
		a.pluginsCommand(),
		a.pairingCommand(),
		a.sendCommand(),
		a.sessionsCommand(),
		a.skillsCommand(),
		a.auditCommand(),
		a.insightsCommand(),
		a.promptSizeCommand(),
		a.checkpointsCommand(),
		a.boundaryCommand(),
		a.doctorCommand(),
		a.configCommand(),
		a.profileCommand(),
		a.logsCommand(),
		a.migrateCommand(),
		a.updateCommand(),
		a.backupCommand(),
		a.importCommand(),
		&cobra.Command{Use: "version", Short: "Print the version and commit", Args: cobra.NoArgs, Run: func(*cobra.Command, []string) {
			fmt.Fprintln(a.stdout, "hermes version", root.Version)
		}},
	)
	return root
}

// build is what the Go toolchain stamped into the binary.
func build() *debug.BuildInfo {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(info, &debug.BuildInfo{})
}

func version() string {
	info, commit := build(), "unknown"
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			commit = fmt.Sprintf("%.12s", setting.Value)
		}
	}
	return fmt.Sprintf("%s (commit %s)", info.Main.Version, commit)
}

type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitError ends the command with a code of its own.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func (a *app) execute(ctx context.Context) int {
	// Whatever fails before a command starts is a mistake in the command line.
	started := false
	a.root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	command, err := a.root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(a.stderr, "hermes:", plain(withoutRepeats(err)))
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	if _, ok := errors.AsType[usageError](err); ok || !started {
		fmt.Fprintf(a.stderr, "See `%s --help`.\n", command.CommandPath())
		return exitUsage
	}
	return exitFailure
}

// withoutRepeats says once what several steps failed of, as they all do on a full disk.
func withoutRepeats(err error) string {
	return strings.Join(slices.Compact(strings.Split(err.Error(), "\n")), "\n")
}

func (a *app) home() (config.Home, error) { return config.FindHome(a.env, a.profileFlag) }

func (a *app) config() (*config.Config, error) {
	home, err := a.home()
	if err != nil {
		return nil, err
	}
	if a.ignoreUserConfig || config.SwitchedOn(a.env["HERMES_IGNORE_USER_CONFIG"]) {
		return config.LoadDefaults(home, a.env)
	}
	return config.Load(home, a.env)
}

func (a *app) isCommand(name string) bool {
	return name == "help" || name == "completion" || slices.ContainsFunc(a.root.Commands(), func(command *cobra.Command) bool {
		return command.Name() == name || command.HasAlias(name)
	})
}
