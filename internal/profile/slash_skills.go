package profile

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"hermes/internal/agent"
	"hermes/internal/store/skills"
	"hermes/internal/toolset/skilltool"
	"hermes/internal/turn"
)

func (r *request) listSkills(context.Context) (string, error) {
	if !r.current().Current().ToolsOf(r.input.Caller).Has(skilltool.View) {
		return "Skills are not switched on for you here.", nil
	}
	var lines []string
	for _, skill := range r.Skills(r.input.Caller) {
		lines = append(lines, fmt.Sprintf("%-28s %.100s", "/"+skill.Name, skill.Help))
	}
	return cmp.Or(strings.Join(lines, "\n"), "There are no skills."), nil
}

// skillCommand returns the command that loads the skill called name, if there is one.
func (p *Profile) skillCommand(name string) *command {
	if _, err := skills.NewLibrary(p.Config).Find(name); err != nil {
		return nil
	}
	return &command{names: name, args: "[REQUEST]", run: func(r *request, ctx context.Context) (string, error) {
		r.send(cmp.Or(r.args, "Follow the skill "+name+"."))
		return "", r.attachSkills(ctx, r.then, r.emit, name)
	}}
}

// attachSkills loads skills through the gate, as the model would, and adds them to input.
func (c *Chat) attachSkills(ctx context.Context, input *agent.Input, emit turn.Emit, names ...string) error {
	for _, name := range names {
		quoted, _ := json.Marshal(name) // a string always encodes
		call := turn.ToolCall{ID: "skill", Name: skilltool.View, Arguments: `{"name":` + string(quoted) + `}`}
		outcome, err := c.current().Call(ctx, *input, call, emit)
		if err != nil {
			return err
		}
		if outcome.Failure != "" {
			return fmt.Errorf("the skill %s was not loaded: %s", name, outcome.Failure)
		}
		input.Attached = strings.TrimSpace(input.Attached + "\n\n[The user has loaded this skill for you to follow]\n" + outcome.Result)
	}
	return nil
}
