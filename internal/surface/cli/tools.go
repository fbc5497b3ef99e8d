package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/profile"
)

func (a *app) toolsCommand() *cobra.Command {
	var platform string
	var summary bool
	list := a.withConfig(func(cfg *config.Config, _ []string) error {
		options, err := toolOptions(cfg, platform)
		var entries []config.Entry
		for _, o := range options {
			entries = append(entries, config.Entry{Key: o.value, Value: o.note})
		}
		return cmp.Or(err, a.printEntries(entries))
	})
	command := &cobra.Command{Use: "tools", Short: "Switch toolsets on or off", Args: cobra.NoArgs, RunE: func(command *cobra.Command, args []string) error {
		if summary || !isTerminal(a.stdin) {
			return list(command, args)
		}
		return a.pickTools(command.Context(), platform)
	}}
	command.PersistentFlags().StringVar(&platform, "platform", "", "for this surface alone, such as cli, telegram, api_server or cron")
	command.Flags().BoolVar(&summary, "summary", false, "only list them")
	command.AddCommand(&cobra.Command{Use: "list", Short: "List the toolsets", Args: cobra.NoArgs, RunE: list})
	for verb, on := range map[string]bool{"enable": true, "disable": false} {
		command.AddCommand(&cobra.Command{Use: verb + " TOOLSET...", Short: "Switch toolsets " + onOrOff(on) + ", everywhere unless --platform is given", Args: cobra.MinimumNArgs(1),
			RunE: a.withConfig(func(cfg *config.Config, names []string) error { return a.switchTools(cfg, platform, names, on) })})
	}
	return command
}

func onOrOff(on bool) string { return map[bool]string{true: "on", false: "off"}[on] }

func toolOptions(cfg *config.Config, platform string) (options []option, _ error) {
	toolsets, err := profile.Toolsets(cfg, cmp.Or(platform, surface))
	for _, toolset := range toolsets {
		options = append(options, option{toolset.Name, fmt.Sprintf("%-3s  %s", onOrOff(toolset.On), strings.Join(toolset.Tools, ", "))})
	}
	return options, err
}

func (a *app) pickTools(ctx context.Context, platform string) error {
	for {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		options, err := toolOptions(cfg, platform)
		if err != nil {
			return err
		}
		name, err := a.choose(ctx, "Switch which toolset on or off, "+cmp.Or(platform, "everywhere")+"?", append([]option{{value: "done"}}, options...), false)
		if err != nil || name == "done" {
			return err
		}
		chosen := options[slices.IndexFunc(options, func(o option) bool { return o.value == name })]
		if err := a.switchTools(cfg, platform, []string{name}, strings.HasPrefix(chosen.note, "off")); err != nil {
			return err
		}
	}
}

func listEdit(key string, items []string) config.Edit {
	encoded, _ := json.Marshal(append([]string{}, items...)) // only strings
	return config.Edit{Key: key, Value: string(encoded)}
}

func (a *app) switchTools(cfg *config.Config, platform string, names []string, on bool) error {
	if platform != "" && !slices.Contains(append(config.ChatPlatforms(), surface, "api_server", "acp", "cron", "kanban", "webhook"), platform) {
		return usageErrorf("there is no surface %q", platform)
	}
	open := *cfg // as it would be with nothing switched off everywhere
	open.Agent.DisabledToolsets = nil
	toolsets, err := profile.Toolsets(&open, cmp.Or(platform, surface))
	if err != nil {
		return err
	}
	var known, enabled []string
	for _, toolset := range toolsets {
		if known = append(known, toolset.Name); toolset.On {
			enabled = append(enabled, toolset.Name)
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(known, name) }); i >= 0 {
		return usageErrorf("there is no toolset %q; the toolsets are %s", names[i], strings.Join(known, ", "))
	}
	without := func(list, unwanted []string) []string {
		return slices.DeleteFunc(slices.Clone(list), func(name string) bool { return slices.Contains(unwanted, strings.ToLower(name)) })
	}
	key, listed := "platform_toolsets."+cmp.Or(platform, surface), cfg.PlatformToolsets[cmp.Or(platform, surface)]
	if listed == nil {
		if listed = cfg.Toolsets; platform == "" {
			key = "toolsets"
		}
	}
	disabled := without(cfg.Agent.DisabledToolsets, names)
	var edits []config.Edit
	switch {
	case on && platform != "" && len(disabled) < len(cfg.Agent.DisabledToolsets):
		return fmt.Errorf("agent.disabled_toolsets switches that off everywhere; enable it without --platform, and disable it where it is unwanted")
	case on:
		if missing := without(names, enabled); len(missing) > 0 {
			edits = append(edits, listEdit(key, slices.Concat(listed, missing)))
		}
		if len(disabled) < len(cfg.Agent.DisabledToolsets) {
			edits = append(edits, listEdit("agent.disabled_toolsets", disabled))
		}
	case platform == "":
		edits = append(edits, listEdit("agent.disabled_toolsets", append(disabled, names...)))
	default: // a name such as hermes-cli has to be spelled out, to leave something out of it
		edits = append(edits, listEdit(key, without(enabled, names)))
	}
	if err := config.Apply(cfg.Home, a.env, edits...); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "%s: %s.\n", strings.Join(names, ", "), onOrOff(on))
	return nil
}
