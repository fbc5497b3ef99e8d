package logs

import (
	"math"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

const shared, exclusive = 0, windows.LOCKFILE_EXCLUSIVE_LOCK

// A locked byte cannot be read, so the lock is on one that no log reaches.
func farByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: math.MaxInt32} }

// lock does what it can: where a file system has no locks, appends still work.
func lock(file *os.File, how uint32) {
	_ = windows.LockFileEx(windows.Handle(file.Fd()), how, 0, 1, 0, farByte())
}

func unlock(file *os.File) { _ = windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, farByte()) }

// openMovable goes through os.Root, whose files can be renamed while they are open.
func openMovable(path string, flag int) (*os.File, error) {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if flag&os.O_WRONLY != 0 { // the right to append is not enough to lock
		flag = flag&^os.O_WRONLY | os.O_RDWR
	}
	return root.OpenFile(filepath.Base(path), flag, 0o600)
}
