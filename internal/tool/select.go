package tool

import (
	"fmt"
	"slices"
	"strings"
)

// Selection names tools by toolset, or one by one.
type Selection struct {
	Enabled  []string
	Disabled []string            // applied last
	Custom   map[string][]string // the user's own toolsets, made of others
	// AddServers takes in every MCP server, unless Enabled names some of them or no_mcp.
	AddServers bool

	disabling bool
}

// Select returns the tools that a selection leaves on, and the enabled names that matched none.
// A disabled name that is unknown is an error, since what it was meant to stop would stay on.
func Select(all []Tool, selection Selection) (set Set, unmatched []string, err error) {
	for _, name := range selection.Disabled {
		if !selection.matchesAny(name, all) && !isUpstreamToolset(name) {
			return nil, nil, fmt.Errorf("agent.disabled_toolsets names %q, which is not a toolset, so it switches nothing off; the toolsets are %s",
				name, strings.Join(Set(all).Toolsets(), ", "))
		}
	}
	for _, name := range selection.Enabled {
		if !selection.matchesAny(name, all) && !isUpstreamToolset(name) {
			unmatched = append(unmatched, name)
		}
	}
	off := Selection{Custom: selection.Custom, disabling: true}
	for _, t := range all {
		if t.Late == nil && selection.covers(selection.Enabled, t, nil) && !off.covers(selection.Disabled, t, nil) {
			set = append(set, t)
		}
	}
	return append(set, selection.servers(all)...), unmatched, nil
}

// Has reports whether a tool of that name, or of that toolset, is in the set.
func (s Set) Has(name string) bool {
	return slices.ContainsFunc(s, func(t Tool) bool { return t.Name == name || t.Toolset == name })
}

// Toolsets names the toolsets that the tools belong to.
func (s Set) Toolsets() (names []string) {
	for _, t := range s {
		if !slices.Contains(names, t.Toolset) {
			names = append(names, t.Toolset)
		}
	}
	return names
}

func (s Selection) matchesAny(name string, all []Tool) bool {
	_, custom := s.Custom[name]
	return custom || slices.ContainsFunc(all, func(t Tool) bool { return s.covers([]string{name}, t, nil) })
}

// covers reports whether one of names includes t. Within lists the custom toolsets being expanded.
func (s Selection) covers(names []string, t Tool, within []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if members, custom := s.Custom[name]; custom && !slices.Contains(within, name) {
			return s.covers(members, t, append(within, name))
		}
		if t.Late != nil {
			return namesServer(canonical(name), t)
		}
		if name = canonical(name); (t.Toolset == "kanban" || t.Toolset == "computer_use") && !s.disabling { // they reach other profiles, or the desktop, so they must be named
			return name == t.Toolset || name == t.Name
		}
		switch name {
		case "all", "*", t.Toolset, t.Name:
			return true
		case "browser":
			return t.Name == "web_search" && !s.disabling
		case "debugging":
			return t.Toolset == "file" || t.Toolset == "terminal" || t.Toolset == "web"
		case "safe":
			return t.Toolset == "web" || t.Toolset == "vision" || t.Toolset == "image_gen"
		case "search":
			return t.Name == "web_search"
		case "hermes-api-server", "hermes-acp":
			return t.Toolset != "clarify" && t.Toolset != "messaging" && t.Toolset != "tts" && (name != "hermes-acp" || t.Toolset != "cronjob")
		}
		return strings.HasPrefix(name, "hermes-")
	})
}

func canonical(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// isUpstreamToolset recognises the toolsets that real configs name and that have no tools here.
func isUpstreamToolset(name string) bool {
	name = canonical(name)
	return strings.HasPrefix(name, "mcp-") || slices.Contains(strings.Fields(`none no_mcp web search browser skills memory
		session_search cronjob computer_use code_execution delegation messaging vision image_gen tts homeassistant kanban
		safe moa rl video video_gen x_search discord discord_admin feishu_doc feishu_drive spotify context_engine yuanbao`), name)
}

// Reserved reports whether a name already means a tool or a toolset, so that no plugin may take it.
func Reserved(all Set, name string) bool {
	name = canonical(name)
	return all.Has(name) || isUpstreamToolset(name) || strings.HasPrefix(name, "hermes-") || strings.HasPrefix(name, "mcp_") ||
		slices.Contains([]string{describeTool, callTool, "debugging", "all", "*", ""}, name)
}
