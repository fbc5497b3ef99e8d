//go:build unix

package logs

import (
	"errors"
	"os"
	"syscall"
)

const shared, exclusive = syscall.LOCK_SH, syscall.LOCK_EX

// lock does what it can: where a file system has no locks, appends still work.
func lock(file *os.File, how int) {
	for errors.Is(syscall.Flock(int(file.Fd()), how), syscall.EINTR) {
		continue
	}
}

func unlock(file *os.File) { lock(file, syscall.LOCK_UN) }

func openMovable(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, 0o600) }
