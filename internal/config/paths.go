package config

import (
	"path"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Tools holds the path limits of each tool.
type Tools struct {
	Terminal      PathLimits `yaml:"terminal"`
	File          PathLimits `yaml:"file"`
	CodeExecution PathLimits `yaml:"code_execution"`
}

// PathLimits lists what a tool may change, and what else it may read.
type PathLimits struct {
	AllowedPaths  []string `yaml:"allowed_paths"`
	ReadOnlyPaths []string `yaml:"read_only_paths"`
}

// SandboxWorkspace is the terminal.sandbox that confines the tools to where they start.
const SandboxWorkspace = "workspace"

// checkPathLimits finds the faults that show without looking at the host. The sandbox
// finds the rest, such as a symlink to the home.
func (l *loader) checkPathLimits() {
	tools := []struct {
		name string
		PathLimits
	}{{"terminal", l.Tools.Terminal}, {"file", l.Tools.File}, {"code_execution", l.Tools.CodeExecution}}
	limited := l.Agent.Workdir != "" || l.Terminal.Sandbox == SandboxWorkspace
	for _, tool := range tools {
		limited = limited || tool.AllowedPaths != nil
	}
	for _, tool := range tools {
		allowed, readOnly := []string{"tools", tool.name, "allowed_paths"}, []string{"tools", tool.name, "read_only_paths"}
		if n := l.file.at(allowed...); tool.AllowedPaths != nil && len(tool.AllowedPaths) == 0 && n.kind != yaml.MappingNode {
			l.fault(allowed, n, "names no path; list a folder, or remove the key for no limit (a bare ~ is YAML for nothing)")
		}
		if len(tool.ReadOnlyPaths) > 0 && !limited {
			l.fault(readOnly, l.file.at(readOnly...), "protects nothing without allowed_paths, agent.workdir or terminal.sandbox; set one of them")
		}
		l.refuseHome(allowed, tool.AllowedPaths...)
		l.refuseHome(readOnly, tool.ReadOnlyPaths...)
	}
	if l.Tools.Terminal.AllowedPaths == nil || l.Tools.File.AllowedPaths == nil || l.Tools.CodeExecution.AllowedPaths == nil {
		l.refuseHome(split("agent.workdir"), l.Agent.Workdir)
	}
}

func (l *loader) refuseHome(key []string, dirs ...string) {
	for _, dir := range dirs {
		if dir == "~" || strings.HasPrefix(dir, "~/") {
			dir = l.Inherited["HOME"] + dir[1:]
		}
		if rest, err := filepath.Rel(dir, l.Home.Dir); err == nil && path.IsAbs(dir) && filepath.IsLocal(rest) && l.Terminal.Backend == "local" {
			l.fault(key, l.file.at(key...), "holds the Hermes home, with its keys and these limits; use a narrower folder, such as a project's")
			return
		}
	}
}
