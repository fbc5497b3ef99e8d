//go:build unix

package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hermes/internal/host"
)

// rooted is a listed path on the local host. No operation leaves it, whatever a command
// swaps for a symlink meanwhile.
type rooted string

// in does an operation on name, which lies below the root.
func in[T any](r rooted, name string, do func(root *os.Root, relative string) (T, error)) (result T, err error) {
	root, err := r.open()
	if err != nil {
		return result, err
	}
	defer root.Close()
	result, err = do(root, "./"+strings.TrimLeft(name[len(r):], "/"))
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Path = name
	}
	return result, err
}

// open checks the way to the root too: another tool's list may hold a folder above it.
func (r rooted) open() (*os.Root, error) {
	exact, err := openExact(string(r), unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer exact.Close()
	want, err := exact.Stat()
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(string(r))
	if err != nil {
		return nil, err
	}
	if got, err := root.Stat("."); err != nil || !os.SameFile(got, want) {
		root.Close()
		return nil, &fs.PathError{Op: "open", Path: string(r), Err: errors.New("it was replaced meanwhile")}
	}
	return root, nil
}

func (r rooted) openFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	if flag |= unix.O_NONBLOCK | unix.O_NOCTTY; name == string(r) { // a list may name a single file
		return openExact(name, flag, perm)
	}
	return in(r, name, func(root *os.Root, name string) (*os.File, error) { return root.OpenFile(name, flag, perm) })
}

func (r rooted) OpenFile(name string, flag int, perm fs.FileMode) (host.File, error) {
	file, err := r.openFile(name, flag, perm)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (r rooted) Stat(name string) (fs.FileInfo, error) {
	if name == string(r) {
		return os.Lstat(name)
	}
	return in(r, name, (*os.Root).Stat)
}

func (r rooted) ReadDir(name string) ([]fs.DirEntry, error) {
	dir, err := r.openFile(name, unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

func (r rooted) MkdirAll(name string, perm fs.FileMode) error {
	_, err := in(r, name, func(root *os.Root, name string) (struct{}, error) { return struct{}{}, root.MkdirAll(name, perm) })
	return err
}

func (r rooted) Remove(name string) error {
	_, err := in(r, name, func(root *os.Root, name string) (struct{}, error) { return struct{}{}, root.Remove(name) })
	return err
}

// rename goes by the two parents, since os.Root cannot move a file to another root.
func (r rooted) rename(from string, other rooted, to string) error {
	source, err := r.openFile(path.Dir(from), unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := other.openFile(path.Dir(to), unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	if err := unix.Renameat(int(source.Fd()), path.Base(from), int(target.Fd()), path.Base(to)); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}
