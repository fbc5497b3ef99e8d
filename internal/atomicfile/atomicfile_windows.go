package atomicfile

import (
	"cmp"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/robustio"
)

// Pending is a file that takes its place at CloseAtomicallyReplace. Cleanup drops it if it has not.
type Pending struct {
	*os.File
	path string
	done bool
}

// Create begins a file. Windows has no modes: who may read it follows from its folder.
func Create(path string, _ fs.FileMode) (*Pending, error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return nil, err
	}
	return &Pending{File: file, path: path}, nil
}

// CloseAtomicallyReplace waits a while for readers, since a file that is open cannot be replaced.
func (p *Pending) CloseAtomicallyReplace() error {
	if err := cmp.Or(p.Sync(), p.Close()); err != nil {
		return err
	}
	err := robustio.Rename(p.Name(), p.path)
	p.done = err == nil
	return err
}

// Cleanup drops the file unless it has taken its place.
func (p *Pending) Cleanup() error {
	if p.done {
		return nil
	}
	_ = p.Close() // it may be closed already
	return os.Remove(p.Name())
}

// Write is os.WriteFile in one step.
func Write(path string, data []byte, mode fs.FileMode) error { return WriteExact(path, data, mode) }

// WriteIn is Write for a name that must stay within root.
func WriteIn(root *os.Root, name string, data []byte, mode fs.FileMode) error {
	temporary := "." + filepath.Base(name) + rand.Text()
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(temporary) }() // gone already, if all went well
	_, err = file.Write(data)
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return root.Rename(temporary, name)
}

// KeepOwner does nothing, as access follows from the folder.
func KeepOwner(*Pending, fs.FileInfo) {}
