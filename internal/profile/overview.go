package profile

import (
	"context"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

// Toolset is one that a profile has, and whether a surface gets any of it.
type Toolset struct {
	Name  string
	On    bool
	Tools []string
}

// Toolsets lists them without opening the profile.
func Toolsets(cfg *config.Config, surface string) (list []Toolset, _ error) {
	p := &Profile{Config: cfg, Stores: &Stores{}, agent: &agent.Agent{}}
	p.tools = append(p.allTools(), p.serverTools()...)
	on, _, err := p.selectTools(Opening{Surface: surface})
	for _, name := range tool.Set(p.tools).Toolsets() {
		toolset := Toolset{Name: name, On: on.Has(name)}
		for _, t := range p.tools {
			if t.Toolset == name {
				toolset.Tools = append(toolset.Tools, t.Name)
			}
		}
		list = append(list, toolset)
	}
	return list, err
}

// TryModel makes one small, metered call to the main model.
func (p *Profile) TryModel(ctx context.Context, caller turn.Caller) error {
	_, err := p.once(ctx, p.model, "setup", caller, "", turn.Message{From: turn.User, Text: "Reply with the word OK."})
	return err
}
