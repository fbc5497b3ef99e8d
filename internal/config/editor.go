package config

import (
	"cmp"
	"runtime"
)

// Editor returns the user's editor, and the command that opens path in it. As in git, the variable
// is a shell command, so `code --wait` works; on Windows it is one program.
func (e Env) Editor(path string) (name string, command []string) {
	if runtime.GOOS == "windows" {
		name = cmp.Or(e["VISUAL"], e["EDITOR"], "notepad")
		return name, []string{name, path}
	}
	name = cmp.Or(e["VISUAL"], e["EDITOR"], "vi")
	return name, []string{"/bin/sh", "-c", name + ` "$1"`, "sh", path}
}
