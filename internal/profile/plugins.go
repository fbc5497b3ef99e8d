package profile

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"hermes/internal/tool"
	"hermes/internal/tool/hook"
	"hermes/internal/toolset/plugintool"
	"hermes/internal/turn"
)

// plugins are shared by a profile and those that reloads make of it, while they stay the same.
type plugins struct {
	*hook.Python
	*lease
}

func (p *Profile) openHooks(previous *Profile) {
	python := hook.NewPython(p.Config, p.overrides.Dir, p.Log)
	if previous != nil && previous.plugins.StandsFor(python) {
		p.plugins = plugins{previous.plugins.Python, previous.plugins.hold()}
	} else {
		p.plugins = plugins{python, &lease{free: python.Close}}
	}
	p.closers = append(p.closers, p.plugins.release)
	p.Hooks = hook.New(p.Config, p.overrides.Dir, p.plugins.Python, p.Log)
	p.agent.Hooks, p.Plugins = p.Hooks, sync.OnceValue(p.admitPlugins)
}

// admitPlugins leaves out what would take the name of something built in. A plugin's tool joins no
// built-in toolset either: members have those, and it runs outside their sandbox.
func (p *Profile) admitPlugins() []hook.Loaded {
	loaded := slices.Clone(p.plugins.Loaded())
	for i := range loaded {
		plugin := &loaded[i]
		plugin.Tools = slices.DeleteFunc(slices.Clone(plugin.Tools), func(t hook.Tool) bool {
			taken := tool.Reserved(p.tools, t.Name)
			if taken {
				plugin.Unmet = append(slices.Clip(plugin.Unmet), "the tool "+t.Name+", whose name is taken")
			}
			return taken
		})
		for j := range plugin.Tools {
			t := &plugin.Tools[j]
			if t.Toolset = strings.ToLower(cmp.Or(t.Toolset, plugin.Name)); tool.Reserved(p.tools, t.Toolset) {
				t.Toolset = "plugin-" + t.Toolset
			}
		}
		plugin.Commands = slices.DeleteFunc(slices.Clone(plugin.Commands), func(c hook.Command) bool {
			taken := slices.ContainsFunc(p.ownCommands(), func(own command) bool { return slices.Contains(strings.Fields(own.names), c.Name) })
			if taken {
				plugin.Unmet = append(slices.Clip(plugin.Unmet), "the command /"+c.Name+", whose name is taken")
			}
			return taken
		})
	}
	return loaded
}

// everyTool adds the plugins' tools, which are known once Python has started.
func (p *Profile) everyTool() tool.Set {
	tools := slices.Clip(p.tools)
	for _, plugin := range p.Plugins() {
		for _, t := range plugin.Tools {
			tools = append(tools, plugintool.New(p.plugins.Python, t))
		}
	}
	return tools
}

// pluginCommands are for admins, as they run outside a member's sandbox.
func (p *Profile) pluginCommands() (list []command) {
	for _, plugin := range p.Plugins() {
		for _, c := range plugin.Commands {
			list = append(list, command{
				names: c.Name, args: cmp.Or(c.Args, "[TEXT]"), help: cmp.Or(c.Help, "From the plugin "+plugin.Name), admin: true,
				run: func(r *request, ctx context.Context) (string, error) {
					return p.plugins.RunCommand(ctx, c.Name, r.args, plugintool.Through(func(call turn.ToolCall) (tool.Outcome, error) {
						return r.current().Call(ctx, r.input, call, r.emit)
					}))
				},
			})
		}
	}
	return list
}

func (r *request) listPlugins(context.Context) (string, error) {
	var lines []string
	for _, plugin := range r.profile.Plugins() {
		lines = append(lines, plugin.Name+": "+strings.Join(plugin.Describe(), "; "))
	}
	return cmp.Or(strings.Join(lines, "\n"), "No plugin is on; `hermes plugins list` shows those that are installed."), nil
}
