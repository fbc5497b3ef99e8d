//go:build !linux

package sandbox

import (
	"io/fs"
	"os"
	"syscall"
)

func launch(_, _ string, _, _ []string) int {
	answer{Enforcement: Enforcement{Problem: "that needs Linux"}}.send()
	return exitCannotRun
}

func hideProcess() {}

// openExact checks only the last name. No confined command runs here that could swap the others.
func openExact(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag|syscall.O_NOFOLLOW, perm)
}
