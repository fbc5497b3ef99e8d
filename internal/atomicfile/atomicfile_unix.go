//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// Pending is a file that takes its place at CloseAtomicallyReplace. Cleanup drops it if it has not.
type Pending = renameio.PendingFile

// Create begins a file that will have exactly mode.
func Create(path string, mode fs.FileMode) (*Pending, error) {
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
}

// Write is os.WriteFile in one step: mode is that of a new file, and an old one keeps its own.
func Write(path string, data []byte, mode fs.FileMode) error {
	return renameio.WriteFile(path, data, mode, renameio.WithTempDir(filepath.Dir(path)))
}

// WriteIn is Write for a name that must stay within root.
func WriteIn(root *os.Root, name string, data []byte, mode fs.FileMode) error {
	return renameio.WriteFile(name, data, mode, renameio.WithRoot(root))
}

// KeepOwner gives file the owner of old. That matters under sudo, and only root may.
func KeepOwner(file *Pending, old fs.FileInfo) {
	owner := old.Sys().(*syscall.Stat_t)
	_ = file.Chown(int(owner.Uid), int(owner.Gid))
}
