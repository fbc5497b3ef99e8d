package profile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hermes/internal/turn"
)

const quickTimeout = 30 // seconds

// quickCommands returns the commands that quick_commands defines.
func (p *Profile) quickCommands() (list []command) {
	for _, name := range slices.Sorted(maps.Keys(p.Config.QuickCommands)) {
		c := command{names: commandName(strings.TrimPrefix(name, "/"))}
		if quick := p.Config.QuickCommands[name]; quick.Target != "" && quick.Type != "exec" {
			c.help, c.alias = "The same as "+quick.Target, "/"+strings.TrimPrefix(quick.Target, "/")
		} else {
			c.help, c.run = "Run "+quick.Command, func(r *request, ctx context.Context) (string, error) { return r.runQuick(ctx, quick.Command) }
		}
		list = append(list, c)
	}
	return list
}

// runQuick goes through the gate, so the command runs on the profile's host, within its limits.
func (r *request) runQuick(ctx context.Context, line string) (string, error) {
	quoted, _ := json.Marshal(line) // a string always encodes
	call := turn.ToolCall{ID: "quick", Name: "terminal", Arguments: fmt.Sprintf(`{"command":%s,"timeout":%d}`, quoted, quickTimeout)}
	outcome, err := r.current().Call(ctx, r.input, call, r.emit)
	if err != nil {
		return "", err
	}
	var result struct{ Output string }
	if err = json.Unmarshal([]byte(outcome.Result), &result); outcome.Failure != "" {
		err = errors.New(outcome.Failure)
	}
	return result.Output, err
}
