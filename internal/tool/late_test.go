package tool

import (
	"strings"
	"testing"
)

func TestWhichServersASelectionLeavesOn(t *testing.T) {
	all := []Tool{{Name: "read_file", Toolset: "file"}}
	for _, name := range []string{"mcp-git", "mcp-memory"} {
		all = append(all, Tool{Name: name, Toolset: name, Late: &Late{}})
	}
	for _, c := range []struct {
		enabled, disabled string
		add               bool
		want              string
	}{
		{"hermes-cli", "", true, "read_file mcp-git mcp-memory"},
		{"file", "mcp-git", true, "read_file mcp-memory"},
		{"file git", "", true, "read_file mcp-git"},
		{"mine", "", true, "mcp-memory"},
		{"file no_mcp", "", true, "read_file"},
		{"file mcp-removed", "", true, "read_file"},
		{"", "", true, ""},
		{"hermes-cli", "all", true, ""},
		{"all hermes-cli memory", "", false, "read_file"},
		{"MCP-Memory", "", false, "mcp-memory"},
	} {
		set, _, err := Select(all, Selection{
			Enabled: strings.Fields(c.enabled), Disabled: strings.Fields(c.disabled), AddServers: c.add, Custom: map[string][]string{"mine": {"mcp-memory"}},
		})
		if got := strings.Join(set.Names(), " "); err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
