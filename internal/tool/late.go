package tool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"hermes/internal/text/plainjson"
	"hermes/internal/turn"
)

// Late stands for the tools of an MCP server, which are known only once it has been asked. The entry
// that has it is named after its toolset, so a prompt needs nothing from the server.
type Late struct {
	Prefix string // of its tools' names
	Tools  func(ctx context.Context, env *Env) (Set, error)
}

// maxDescribed is the most bytes of a server's schemas that are shown before one tool is asked for.
const maxDescribed = 8000

// find returns the tool with a name, and asks only the servers that could have it.
func (s Set) find(ctx context.Context, env *Env, name string) (Tool, error) {
	var servers Set
	for _, t := range s {
		if t.Late == nil && t.Name == name {
			return t, nil
		} else if t.Late != nil && strings.HasPrefix(name, t.Late.Prefix) {
			servers = append(servers, t)
		}
	}
	slices.SortFunc(servers, func(a, b Tool) int { return cmp.Compare(len(b.Late.Prefix), len(a.Late.Prefix)) })
	for _, server := range servers {
		tools, err := server.Late.Tools(ctx, env)
		if err != nil {
			return Tool{}, err
		}
		if i := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
			return tools[i], nil
		}
	}
	if len(servers) > 0 {
		return Tool{}, Blocked{"toolset-off", fmt.Sprintf("the tool %q does not exist or is switched off here; %s %s lists those that do", name, describeTool, servers[0].Name)}
	} else if s.server(name) != nil {
		return Tool{}, fmt.Errorf("%s is an MCP server and not a tool; %s lists its tools", name, describeTool)
	}
	return Tool{}, s.unavailable(name)
}

func (s Set) server(name string) *Late {
	for _, t := range s {
		if t.Late != nil && (t.Name == canonical(name) || strings.EqualFold(t.Late.Prefix, name+"_")) {
			return t.Late
		}
	}
	return nil
}

type description struct {
	Tools []turn.ToolSpec `json:"tools,omitzero"`
	Index []string        `json:"index,omitempty"`
	Note  string          `json:"note,omitempty"`
}

// describe explains a server's tools, a toolset's on-demand ones, or one tool.
func (s Set) describe(ctx context.Context, env *Env, name string) (d description, _ error) {
	if server := s.server(name); server != nil {
		tools, err := server.Tools(ctx, env)
		d.Tools = []turn.ToolSpec{}
		for _, t := range tools {
			d.Tools = append(d.Tools, t.spec())
		}
		if len(tools) < 2 || len(plainjson.Encode(d)) <= maxDescribed {
			return d, err
		}
		d = description{Note: "Describe one tool by its name to get its arguments."}
		for _, t := range tools {
			sentence, _, _ := strings.Cut(strings.Join(strings.Fields(t.Description), " "), ". ")
			d.Index = append(d.Index, fmt.Sprintf("%s: %.120s", t.Name, sentence))
		}
		return d, err
	}
	for _, t := range s {
		if t.Late == nil && (t.Name == name || t.Toolset == name && t.OnDemand) {
			d.Tools = append(d.Tools, t.spec())
		}
	}
	if d.Tools != nil {
		return d, nil
	}
	t, err := s.find(ctx, env, name)
	if err != nil {
		return d, err
	}
	return description{Tools: []turn.ToolSpec{t.spec()}}, nil
}

// servers returns the MCP servers that a selection leaves on. No name for many tools takes one in.
func (s Selection) servers(all Set) (on Set) {
	all = slices.DeleteFunc(slices.Clone(all), func(t Tool) bool { return t.Late == nil })
	chooses := len(s.Enabled) == 0 || slices.ContainsFunc(all, func(t Tool) bool { return s.covers(s.Enabled, t, nil) }) ||
		slices.ContainsFunc(s.Enabled, func(name string) bool {
			name = canonical(name)
			return name == "no_mcp" || name == "none" || strings.HasPrefix(name, "mcp-") || strings.HasPrefix(name, "mcp_")
		})
	allOff := slices.ContainsFunc(s.Disabled, func(name string) bool { return slices.Contains([]string{"all", "*"}, canonical(name)) })
	return slices.DeleteFunc(all, func(t Tool) bool {
		return allOff || s.covers(s.Disabled, t, nil) || !s.covers(s.Enabled, t, nil) && (chooses || !s.AddServers)
	})
}

// namesServer also takes a server's bare name, unless a toolset has it: "memory" is on for members by default.
func namesServer(name string, t Tool) bool {
	taken := isUpstreamToolset(name) || slices.Contains(strings.Fields("terminal file todo clarify debugging all"), name)
	return name == t.Toolset || "mcp-"+name == t.Toolset && !taken
}
