package shell

import (
	"maps"
	"slices"
	"strings"

	"hermes/internal/host"
)

// snapshot is what a shell reports about itself after a command.
type snapshot struct {
	dirGone   bool
	strays    bool // it left a process behind; only for shells without job control
	umask     string
	dir       string
	variables string // as `export -p` prints them
	functions string
}

// parseSnapshot reads the report of _h_state, and tells whether it is complete.
func parseSnapshot(text, key string) (snapshot, bool) {
	parts := strings.Split(text, key)
	if len(parts) < 4 || parts[len(parts)-1] != "" {
		return snapshot{}, false
	}
	umask, dir, _ := strings.Cut(parts[1], "\n")
	return snapshot{
		dirGone:   strings.Contains(parts[0], "gone"),
		strays:    strings.Contains(parts[0], "strays"),
		umask:     umask,
		dir:       strings.TrimSuffix(dir, "\n"),
		variables: parts[2],
		functions: parts[3],
	}, true
}

// restoreScript returns the shell text that turns a fresh shell, base, into s. It holds only
// the differences, since it runs before every command.
func (s snapshot) restoreScript(base snapshot) string {
	var script strings.Builder
	before, after := declarations(base.variables), declarations(s.variables)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if after[name] == "" {
			script.WriteString("unset " + name + "\n")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if after[name] != before[name] {
			script.WriteString(after[name])
		}
	}
	if s.umask != base.umask {
		script.WriteString("umask " + host.Quote(s.umask) + "\n")
	}
	if s.functions != base.functions {
		// Functions that use extended patterns do not parse without extglob.
		script.WriteString("shopt -s extglob\neval " + host.Quote(s.functions) + "\nshopt -u extglob\n")
	}
	return script.String()
}

// declarations splits the output of `export -p` into one statement for each variable.
func declarations(text string) map[string]string {
	statements := map[string]string{}
	for text != "" {
		end := statementEnd(text)
		head, _, _ := strings.Cut(text[:end], "=")
		name := strings.TrimSpace(head[strings.LastIndexByte(head, ' ')+1:])
		if isCarried(name) {
			statements[name] = text[:end]
		}
		text = text[end:]
	}
	return statements
}

// isCarried is false for the shell's own variables and for names that it cannot assign.
func isCarried(name string) bool {
	switch name {
	case "", "_", "PWD", "SHLVL", "SHELLOPTS", "BASHOPTS":
		return false
	}
	const letters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return strings.Trim(name, letters) == "" && name[0] > '9' && !strings.HasPrefix(name, "_h_")
}

// statementEnd returns the offset after the first newline outside quotes.
func statementEnd(text string) int {
	var open byte // ' or ", or $ inside $'...'
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && open != '\'':
			i++
		case open == 0 && c == '\n':
			return i + 1
		case open == 0 && strings.HasPrefix(text[i:], "$'"):
			open = '$'
			i++
		case open == 0 && (c == '\'' || c == '"'):
			open = c
		case open == '$' && c == '\'', open != '$' && c == open:
			open = 0
		}
	}
	return len(text)
}
