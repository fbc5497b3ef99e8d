//go:build unix && !linux

package sandbox

import (
	"io/fs"
	"os"
	"syscall"
)

// openExact checks only the last name. No confined command runs here that could swap the others.
func openExact(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag|syscall.O_NOFOLLOW, perm)
}
