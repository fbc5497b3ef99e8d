// Package own knows which of the agent's own files no tool may open.
package own

import (
	"path"
	"slices"
	"strings"
)

// Files locates one profile among the others. Every path is absolute and resolved.
type Files struct {
	Root, Dir string
	// Elsewhere lists what symlinks put outside those: credential files, and other profiles.
	Elsewhere []string
}

// Credentials are the entries of a home that hold keys, or copies of them.
func Credentials() []string {
	return []string{".env", "auth.json", "auth", ".anthropic_oauth.json", "gateway.json", "mcp-tokens",
		"webhook_subscriptions.json", "pairing", "platforms", "backups", "state-snapshots"}
}

// Forbids says why a tool may not open file, or returns "".
func (f Files) Forbids(file string) string {
	file = strings.ToLower(file) // some file systems ignore case
	if slices.ContainsFunc(f.Elsewhere, func(other string) bool { _, in := within(other, file); return in }) {
		return "it holds this agent's credentials or another profile's data"
	}
	name, inHome := within(f.Dir, file)
	first, rest, _ := strings.Cut(name, "/")
	_, inRoot := within(f.Root, file)
	switch {
	case !inHome && inRoot && !strings.HasPrefix(strings.ToLower(f.Dir), file+"/"), first == "profiles" && rest != "":
		return "it belongs to another profile"
	case slices.Contains(Credentials(), first) || strings.HasPrefix(first, ".env"):
		return "it holds this agent's credentials"
	case (rest == "" || first == "kanban") && strings.Contains(path.Base(name), ".db"):
		return "it is one of this agent's databases"
	}
	return ""
}

// within returns file's name inside dir, which is "" for dir itself.
func within(dir, file string) (name string, inside bool) {
	if name, inside = strings.CutPrefix(file+"/", strings.ToLower(dir)+"/"); !inside || dir == "" {
		return "", false
	}
	return strings.TrimSuffix(name, "/"), true
}
