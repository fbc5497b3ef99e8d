package profile

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/tool"
	"hermes/internal/tool/hook"
	"hermes/internal/turn"
)

// Toolset is one that a profile has, and whether a surface gets any of it.
type Toolset struct {
	Name  string
	On    bool
	Tools []string
}

func unopened(cfg *config.Config) *Profile {
	p := &Profile{Config: cfg, Stores: &Stores{}, agent: &agent.Agent{}, Log: slog.New(slog.DiscardHandler)}
	p.tools = append(p.allTools(), p.serverTools()...)
	p.openHooks(nil)
	return p
}

// TryPlugins loads those that are switched on, without opening the profile.
func TryPlugins(cfg *config.Config) []hook.Loaded {
	p := unopened(cfg)
	defer p.plugins.Close()
	return p.Plugins()
}

// Toolsets lists them without opening the profile.
func Toolsets(cfg *config.Config, surface string) (list []Toolset, _ error) {
	p := unopened(cfg)
	defer p.plugins.Close()
	on, _, err := p.selectTools(Opening{Surface: surface})
	for _, name := range p.everyTool().Toolsets() {
		toolset := Toolset{Name: name, On: on.Has(name)}
		for _, t := range p.everyTool() {
			if t.Toolset == name {
				toolset.Tools = append(toolset.Tools, t.Name)
			}
		}
		list = append(list, toolset)
	}
	return list, err
}

// CheckToolsets returns what keeps the profile from starting, and the names that switch nothing on.
func CheckToolsets(cfg *config.Config) (notes []config.Finding, _ error) {
	names := slices.Concat(append(slices.Collect(maps.Values(cfg.PlatformToolsets)), cfg.Toolsets, cfg.Team.MemberToolsets)...)
	unknown, err := unknownToolsets(cfg, tool.Selection{Enabled: names, Disabled: cfg.Agent.DisabledToolsets, Custom: cfg.CustomToolsets})
	slices.Sort(unknown)
	for _, name := range slices.Compact(unknown) {
		notes = append(notes, config.Finding{Where: cfg.Home.ConfigPath(), Text: fmt.Sprintf("there is no toolset %q; `hermes tools list` shows them", name)})
	}
	return notes, err
}

// Set is config.Set for a key that a person chose, which may be one that names toolsets.
func Set(home config.Home, inherited config.Env, key, value string) (config.Change, error) {
	if !strings.Contains(strings.ToLower(key), "toolsets") {
		return config.Set(home, inherited, key, value)
	}
	change, err := config.Set(home, inherited, key, value, func(cfg *config.Config) error {
		_, err := CheckToolsets(cfg)
		return err
	})
	if cfg, unloaded := config.Load(home, inherited); err == nil && unloaded == nil {
		notes, _ := CheckToolsets(cfg) // a fault that is left was there before
		change.Warnings = append(change.Warnings, notes...)
	}
	return change, err
}

// unknownToolsets starts the plugins only if a name could be one of theirs.
func unknownToolsets(cfg *config.Config, selection tool.Selection) ([]string, error) {
	p := unopened(cfg)
	defer p.plugins.Close()
	_, unknown, err := tool.Select(p.tools, selection)
	if err != nil || len(unknown) > 0 {
		_, unknown, err = tool.Select(p.everyTool(), selection)
	}
	return unknown, err
}

// TryModel makes one small, metered call to the main model.
func (p *Profile) TryModel(ctx context.Context, caller turn.Caller) error {
	_, err := p.once(ctx, p.model, "setup", caller, "", turn.Message{From: turn.User, Text: "Reply with the word OK."})
	return err
}
