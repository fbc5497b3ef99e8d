package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/profile"
)

const maxValueBytes = 1 << 20

// inHome adapts a command that needs the profile's home, but not settings that load.
func (a *app) inHome(run func(home config.Home, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		home, err := a.home()
		if err != nil {
			return err
		}
		return run(home, args)
	}
}

// withConfig adapts a command that needs the profile's settings.
func (a *app) withConfig(run func(cfg *config.Config, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		return run(cfg, args)
	}
}

func (a *app) configCommand() *cobra.Command {
	show := func(*cobra.Command, []string) error { return a.showConfig() }
	printPath := func(path func(config.Home) string) func(*cobra.Command, []string) error {
		return a.inHome(func(home config.Home, _ []string) error {
			_, err := fmt.Fprintln(a.stdout, plain(path(home)))
			return err
		})
	}
	completeKey := func(_ *cobra.Command, args []string, _ string) (keys []string, _ cobra.ShellCompDirective) {
		if len(args) == 0 {
			keys = config.Keys()
		}
		return keys, cobra.ShellCompDirectiveNoFileComp
	}
	var editDotenv bool
	edit := &cobra.Command{
		Use: "edit", Short: "Open config.yaml in $VISUAL or $EDITOR, then check it", Args: cobra.NoArgs,
		RunE: a.inHome(func(home config.Home, _ []string) error { return a.editConfig(home, editDotenv) }),
	}
	edit.Flags().BoolVar(&editDotenv, "env", false, "edit .env instead")
	command := &cobra.Command{Use: "config", Short: "Show and change settings", Args: cobra.NoArgs, RunE: show}
	command.AddCommand(
		&cobra.Command{Use: "show", Short: "Print the settings in force, with secrets hidden", Args: cobra.NoArgs, RunE: show},
		&cobra.Command{
			Use: "get KEY", Short: "Print a setting, a section or a variable", Args: cobra.ExactArgs(1), ValidArgsFunction: completeKey,
			RunE: func(_ *cobra.Command, args []string) error { return a.getConfig(args[0]) },
		},
		&cobra.Command{
			Use: "set KEY [VALUE]", Short: "Change a setting; secrets and UPPER_CASE names go to .env",
			Example: `  hermes config set agent.max_turns 40
  hermes config set agent.disabled_toolsets web,browser
  hermes config set OPENROUTER_API_KEY    # asks, so the key stays out of the shell's history`,
			Args: cobra.RangeArgs(1, 2), ValidArgsFunction: completeKey, RunE: a.inHome(a.setConfig),
		},
		&cobra.Command{
			Use: "unset KEY", Short: "Remove a setting or a variable", Args: cobra.ExactArgs(1), ValidArgsFunction: completeKey,
			RunE: a.inHome(func(home config.Home, args []string) error {
				change, err := config.Unset(home, a.env, args[0])
				return a.reportChange(change, err, "Removed %s from %s\n", "%s was not set\n")
			}),
		},
		edit,
		&cobra.Command{Use: "path", Short: "Print where config.yaml is", Args: cobra.NoArgs, RunE: printPath(config.Home.ConfigPath)},
		&cobra.Command{Use: "env-path", Short: "Print where .env is", Args: cobra.NoArgs, RunE: printPath(config.Home.DotenvPath)},
		&cobra.Command{Use: "schema", Short: "Print a JSON Schema of config.yaml", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error { return a.printJSON(config.Schema()) }},
		&cobra.Command{
			Use: "check", Aliases: []string{"validate"}, Short: "List errors, and keys that have no effect", Args: cobra.NoArgs,
			RunE: a.inHome(func(home config.Home, _ []string) error { return a.checkConfig(home, true) }),
		},
	)
	return command
}

func (a *app) showConfig() error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "Profile %s, in %s\n\n", plain(cfg.Home.Profile), plain(cfg.Home.Dir))
	if err := a.printEntries(cfg.Entries()); err != nil {
		return err
	}
	if names := cfg.Variables(); len(names) > 0 {
		fmt.Fprintf(a.stdout, "\n.env sets %s\n", strings.Join(names, ", "))
	}
	return nil
}

func (a *app) printEntries(entries []config.Entry) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, entry := range entries {
		fmt.Fprintf(table, "%s\t%s\n", plain(entry.Key), cmp.Or(plain(entry.Value), `""`))
	}
	return table.Flush()
}

func (a *app) getConfig(key string) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	entries, err := cfg.Get(key)
	if err != nil {
		return err
	}
	if len(entries) > 1 {
		return a.printEntries(entries)
	}
	_, err = fmt.Fprintln(a.stdout, plain(entries[0].Value))
	return err
}

func (a *app) setConfig(home config.Home, args []string) error {
	if strings.Contains(args[0], "=") {
		return usageErrorf("put a space between the key and its value, not =")
	}
	if len(args) == 1 {
		value, err := a.readValue(args[0])
		if err != nil {
			return err
		}
		args = append(args, value)
	}
	change, err := profile.Set(home, a.env, args[0], args[1])
	return a.reportChange(change, err, "Set %s in %s\n", "%s has that value already\n")
}

// readValue takes a value from a pipe, or from the terminal without showing it.
func (a *app) readValue(key string) (value string, err error) {
	if isTerminal(a.stdin) {
		value, err = a.askSecret(context.Background(), key)
	} else {
		var data []byte
		data, err = readAtMost(a.stdin, maxValueBytes)
		value = strings.TrimSpace(string(data))
	}
	if err == nil && value == "" {
		err = usageErrorf("give a value for %s, or remove it with `hermes config unset`", key)
	}
	return value, err
}

func (a *app) reportChange(change config.Change, err error, changed, unchanged string) error {
	if err != nil {
		return err
	}
	if len(change.Files) == 0 {
		fmt.Fprintf(a.stdout, unchanged, plain(change.Key))
	} else {
		fmt.Fprintf(a.stdout, changed, plain(change.Key), plain(strings.Join(change.Files, " and ")))
	}
	for _, warning := range change.Warnings {
		fmt.Fprintln(a.stderr, "warning:", plain(warning.Error()))
	}
	return nil
}

func (a *app) editConfig(home config.Home, dotenv bool) error {
	path := home.ConfigPath()
	if dotenv {
		path = home.DotenvPath()
	}
	if err := home.Touch(path); err != nil {
		return err
	}
	name, command := a.env.Editor(path)
	editor := exec.Command(command[0], command[1:]...)
	editor.Stdin, editor.Stdout, editor.Stderr = a.stdin, a.stdout, a.stderr
	for variable, value := range a.env {
		editor.Env = append(editor.Env, variable+"="+value)
	}
	if err := editor.Run(); err != nil {
		return fmt.Errorf("the editor %q failed (%w); set EDITOR to the one you use", name, err)
	}
	return a.checkConfig(home, false)
}

func (a *app) checkConfig(home config.Home, withNotes bool) error {
	report, err := config.Check(home, a.env)
	if err != nil {
		return err
	}
	if cfg, err := config.Load(home, a.env); err == nil { // or else the report says why
		notes, err := profile.CheckToolsets(cfg)
		if err != nil {
			report.Faults = append(report.Faults, config.Finding{Where: home.ConfigPath(), Text: err.Error()})
		}
		report.Notes = append(report.Notes, notes...)
	}
	if withNotes {
		for _, note := range report.Notes {
			fmt.Fprintln(a.stdout, "note:", plain(note.Error()))
		}
	}
	for _, fault := range report.Faults {
		fmt.Fprintln(a.stdout, "error:", plain(fault.Error()))
	}
	if len(report.Faults) > 0 {
		return errors.New("this profile will not start until that is repaired; use `hermes config edit`, `set` or `unset`")
	}
	_, err = fmt.Fprintln(a.stdout, "No errors.")
	return err
}
