package config

import (
	"slices"
	"strings"
)

// HostLabel says in a few words where commands run.
func (c *Config) HostLabel() string {
	if t := c.Terminal; t.Backend == "ssh" {
		return "ssh " + strings.TrimPrefix(t.SSHUser+"@"+t.SSHHost, "@")
	}
	return strings.TrimSpace(c.Terminal.Backend + " " + c.Terminal.Image())
}

// LimitsLabel says what the tools are confined to, or is blank.
func (c *Config) LimitsLabel() string {
	paths := slices.Concat([]string{c.Agent.Workdir}, c.Tools.Terminal.AllowedPaths, c.Tools.File.AllowedPaths, c.Tools.CodeExecution.AllowedPaths)
	if paths = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(path string) bool { return path == "" }); len(paths) > 0 {
		return "confined to " + strings.Join(paths, ", ")
	} else if c.Terminal.Sandbox == SandboxWorkspace {
		return "confined to the starting folder"
	}
	return ""
}
