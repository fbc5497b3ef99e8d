package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"hermes/internal/config"
)

func (a *app) profileCommand() *cobra.Command {
	// on adapts a command whose first argument is a profile that exists.
	on := func(run func(config.Profiles, config.Home, []string) error) func(*cobra.Command, []string) error {
		return a.withProfiles(func(profiles config.Profiles, args []string) error {
			home, err := profiles.Find(args[0])
			if err != nil {
				return err
			}
			return run(profiles, home, args[1:])
		})
	}
	show := func(command *cobra.Command, args []string) error {
		if len(args) == 1 {
			a.profileFlag = args[0]
		}
		return a.inHome(a.showProfile)(command, nil)
	}
	completeFirst := func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completeProfiles(command, args, typed)
	}
	var yes bool
	remove := &cobra.Command{
		Use: "delete NAME", Short: "Delete a profile with its settings, keys and history", Args: cobra.ExactArgs(1), ValidArgsFunction: completeFirst,
		RunE: on(func(profiles config.Profiles, home config.Home, _ []string) error {
			return a.deleteProfile(profiles, home, yes)
		}),
	}
	remove.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	command := &cobra.Command{Use: "profile", Short: "Keep several agents apart, each with its own home", Args: cobra.NoArgs, RunE: show}
	command.AddCommand(
		a.createProfileCommand(),
		&cobra.Command{
			Use: "list", Aliases: []string{"ls"}, Short: "List the profiles", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error { return a.listProfiles() },
		},
		&cobra.Command{Use: "use NAME", Short: "Choose the profile that runs without -p", Args: cobra.ExactArgs(1), ValidArgsFunction: completeFirst, RunE: on(a.useProfile)},
		&cobra.Command{Use: "show [NAME]", Short: "Describe a profile", Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeFirst, RunE: show},
		&cobra.Command{Use: "rename OLD NEW", Short: "Rename a profile", Args: cobra.ExactArgs(2), ValidArgsFunction: completeFirst, RunE: on(a.renameProfile)},
		remove,
		a.exportProfileCommand(),
		a.importProfileCommand(),
	)
	return command
}

func (a *app) completeProfiles(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if profiles, err := config.FindProfiles(a.env); err == nil {
		homes, _ := profiles.List() // completion has no place for an error
		for _, home := range homes {
			names = append(names, home.Profile)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) createProfileCommand() *cobra.Command {
	const current = "(this profile)"
	var source string
	argsBeforeClone := 0
	command := &cobra.Command{
		Use: "create NAME [--clone [SRC]]", Short: "Make a profile, empty or as a clone", Args: cobra.RangeArgs(1, 2), ValidArgsFunction: a.completeProfiles,
		RunE: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) == 2 && (source != current || argsBeforeClone > 1):
				return usageErrorf("give one name, and any source after --clone")
			case len(args) == 2:
				return a.createProfile(args[1-argsBeforeClone], true, args[argsBeforeClone])
			}
			return a.createProfile(args[0], source != "", strings.TrimPrefix(source, current))
		},
	}
	flags := command.Flags()
	// The flag's value is optional, so pflag leaves SRC among the arguments: note where.
	flags.Func("clone", "copy config.yaml, .env, SOUL.md and skills from `SRC`", func(value string) error {
		source, argsBeforeClone = value, flags.NArg()
		return nil
	})
	flags.Lookup("clone").NoOptDefVal = current
	flags.StringVar(&source, "clone-from", "", "the same as --clone `SRC`")
	_ = command.RegisterFlagCompletionFunc("clone-from", a.completeProfiles) // fails only for a flag that does not exist
	return command
}

// createProfile clones the profile called from, or with no name the current one.
func (a *app) createProfile(name string, clone bool, from string) error {
	profiles, err := config.FindProfiles(a.env)
	if err != nil {
		return err
	}
	var source *config.Home
	if clone {
		home, err := config.FindHome(a.env, cmp.Or(from, a.profileFlag))
		if err != nil {
			return err
		}
		source = &home
	}
	home, leftOut, err := profiles.Create(name, source, a.isCommand)
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "Created profile %s in %s\n", home.Profile, plain(home.Dir))
	if len(leftOut) > 0 {
		fmt.Fprintf(a.stdout, "Not copied, as each profile needs its own bot: %s\n", plain(strings.Join(leftOut, ", ")))
	}
	fmt.Fprintf(a.stdout, "Run it with `hermes -p %s`, or make it the usual one with `hermes profile use %[1]s`.\n", home.Profile)
	return nil
}

func (a *app) listProfiles() error {
	profiles, err := config.FindProfiles(a.env)
	if err != nil {
		return err
	}
	homes, err := profiles.List()
	if err != nil {
		return err
	}
	current, err := a.home()
	if err != nil {
		fmt.Fprintln(a.stderr, "warning:", plain(err.Error()))
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  PROFILE\tMODEL")
	for _, home := range homes {
		mark, model := " ", "(see `hermes -p "+home.Profile+" config check`)"
		if home.Dir == current.Dir {
			mark = "*"
		}
		if cfg, err := config.Load(home, a.env); err == nil {
			model = cmp.Or(cfg.Model.Default, "(not set)")
		}
		fmt.Fprintf(table, "%s %s\t%s\n", mark, home.Profile, plain(model))
	}
	return table.Flush()
}

func (a *app) showProfile(home config.Home, _ []string) error {
	entries := []config.Entry{{Key: "Profile", Value: home.Profile}, {Key: "Home", Value: home.Dir}}
	cfg, loadErr := config.Load(home, a.env)
	if loadErr == nil {
		entries = append(entries,
			config.Entry{Key: "Model", Value: cmp.Or(cfg.Model.Default, "(not set)")},
			config.Entry{Key: "Provider", Value: cfg.Model.Provider},
			config.Entry{Key: "Terminal", Value: cfg.Terminal.Backend})
	}
	return cmp.Or(a.printEntries(entries), loadErr)
}

func (a *app) useProfile(profiles config.Profiles, home config.Home, _ []string) error {
	if err := profiles.Use(home); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, "Now using profile", home.Profile)
	if chosen, err := config.FindHome(a.env, ""); err == nil && chosen.Dir != home.Dir {
		fmt.Fprintf(a.stderr, "warning: HERMES_HOME is set, and wins over this choice; unset it, or run `hermes -p %s`\n", home.Profile)
	}
	return nil
}

func (a *app) renameProfile(profiles config.Profiles, old config.Home, args []string) error {
	if err := refuseIfServed(old); err != nil {
		return err
	}
	home, err := profiles.Rename(old, args[0], a.isCommand)
	if err == nil {
		fmt.Fprintf(a.stdout, "Renamed profile %s to %s\n", old.Profile, home.Profile)
	}
	return err
}

func (a *app) deleteProfile(profiles config.Profiles, home config.Home, yes bool) error {
	err := profiles.Delete(home, func() error {
		if err := refuseIfServed(home); err != nil || yes {
			return err
		}
		return a.confirm(fmt.Sprintf("Delete %s with its settings, keys and history?", home.Dir))
	})
	if err == nil {
		fmt.Fprintln(a.stdout, "Deleted profile", home.Profile)
	}
	return err
}
