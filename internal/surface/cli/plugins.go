package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/ops/pluginhub"
	"hermes/internal/profile"
	"hermes/internal/tool/hook"
)

const restartForCode = "A gateway that runs takes up the new code at `hermes gateway restart`."

func (a *app) pluginsCommand() *cobra.Command {
	list := a.withConfig(func(cfg *config.Config, _ []string) error { return a.listPlugins(cfg) })
	command := &cobra.Command{Use: "plugins", Short: "Manage Python plugins", Args: cobra.NoArgs, RunE: list}
	on := func(use, short string, run func(*config.Config, hook.Plugin) error, aliases ...string) *cobra.Command {
		return &cobra.Command{Use: use + " NAME", Short: short, Aliases: aliases, Args: cobra.ExactArgs(1), RunE: a.withConfig(func(cfg *config.Config, args []string) error {
			plugin, err := pluginhub.Find(cfg.Home, args[0])
			if err != nil {
				return err
			}
			return run(cfg, plugin)
		})}
	}
	command.AddCommand(
		&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the plugins, what each adds, and what it cannot do here", Args: cobra.NoArgs, RunE: list},
		a.installPluginCommand(),
		on("enable", "Switch a plugin on", func(cfg *config.Config, plugin hook.Plugin) error { return a.switchPlugin(cfg, plugin, true) }),
		on("disable", "Switch a plugin off", func(cfg *config.Config, plugin hook.Plugin) error { return a.switchPlugin(cfg, plugin, false) }),
		on("update", "Pull a plugin's newest commit", func(cfg *config.Config, plugin hook.Plugin) error {
			if err := pluginhub.Update(a.root.Context(), cfg, plugin); err != nil {
				return err
			}
			_, err := fmt.Fprintln(a.stdout, plain(plugin.Name), "is up to date.", restartForCode)
			return err
		}),
		on("remove", "Switch a plugin off, and move it out of the way", func(cfg *config.Config, plugin hook.Plugin) error {
			if err := a.switchPlugin(cfg, plugin, false); err != nil {
				return err
			}
			kept, err := pluginhub.Remove(cfg.Home, plugin)
			if err == nil {
				fmt.Fprintln(a.stdout, "Its files are in", plain(kept))
			}
			return err
		}, "rm", "uninstall"),
	)
	return command
}

func (a *app) installPluginCommand() *cobra.Command {
	var force, enable bool
	command := &cobra.Command{Use: "install FOLDER|GIT_URL[#FOLDER]|OWNER/REPO", Short: "Add a plugin, which stays off until it is enabled", Args: cobra.ExactArgs(1),
		RunE: a.withConfig(func(cfg *config.Config, args []string) error {
			plugin, kept, err := pluginhub.Install(a.root.Context(), cfg, args[0], force)
			if kept != "" {
				fmt.Fprintln(a.stdout, "The old one is in "+plain(kept)+".", restartForCode)
			}
			if err != nil {
				return err
			}
			fmt.Fprintln(a.stdout, plain("Installed "+plugin.Name+" in "+plugin.Dir))
			if enable {
				return a.switchPlugin(cfg, plugin, true)
			} else if !plugin.On(cfg.Plugins) {
				fmt.Fprintf(a.stdout, "It would run with all your rights: read it, then run `hermes plugins enable %s`.\n", plugin.Name)
			}
			return nil
		})}
	command.Flags().BoolVarP(&force, "force", "f", false, "replace one of the same name")
	command.Flags().BoolVar(&enable, "enable", false, "switch it on")
	return command
}

func (a *app) switchPlugin(cfg *config.Config, plugin hook.Plugin, on bool) error {
	enabled := slices.DeleteFunc(slices.Clone(cfg.Plugins.Enabled), plugin.Is)
	var edits []config.Edit
	if on {
		enabled = append(enabled, plugin.Key)
		if slices.ContainsFunc(cfg.Plugins.Disabled, plugin.Is) {
			edits = append(edits, listEdit("plugins.disabled", slices.DeleteFunc(slices.Clone(cfg.Plugins.Disabled), plugin.Is)))
		}
	}
	if err := config.Apply(cfg.Home, cfg.Inherited, append(edits, listEdit("plugins.enabled", enabled))...); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, plain(plugin.Name), "is", onOrOff(on)+".")
	if on {
		alone := *cfg
		alone.Plugins.Enabled, alone.Plugins.Disabled = []string{plugin.Key}, nil
		a.printOffer(cfg, profile.TryPlugins(&alone)[0])
	}
	return nil
}

func (a *app) printOffer(cfg *config.Config, loaded hook.Loaded) {
	for _, line := range loaded.Describe() {
		fmt.Fprintln(a.stdout, "   ", plain(secret.New(cfg.Secrets()).Mask(line)))
	}
}

func (a *app) listPlugins(cfg *config.Config) error {
	installed, loaded := hook.Plugins(cfg.Home), profile.TryPlugins(cfg)
	for _, l := range loaded {
		if !slices.ContainsFunc(installed, func(p hook.Plugin) bool { return p.Is(l.Name) }) {
			installed = append(installed, hook.Plugin{Name: l.Name, Key: l.Name})
		}
	}
	for _, plugin := range installed {
		about := cmp.Or(plugin.Description, "no description")
		fmt.Fprintf(a.stdout, "%-3s %s: %s\n", onOrOff(plugin.On(cfg.Plugins)), plain(strings.TrimSpace(plugin.Key+" "+plugin.Version)), clip(about, 100))
		if at := slices.IndexFunc(loaded, func(l hook.Loaded) bool { return l.Name == plugin.Name }); at >= 0 {
			a.printOffer(cfg, loaded[at])
		}
	}
	if len(installed) == 0 {
		fmt.Fprintln(a.stdout, "There are no plugins; `hermes plugins install` adds one.")
	}
	return nil
}
