package local

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

const maxSymlinks = 40 // as in Linux

type files struct{}

func (files) Stat(name string) (fs.FileInfo, error)        { return os.Stat(name) }
func (files) ReadDir(name string) ([]fs.DirEntry, error)   { return os.ReadDir(name) }
func (files) MkdirAll(name string, perm fs.FileMode) error { return os.MkdirAll(name, perm) }
func (files) Rename(from, to string) error                 { return os.Rename(from, to) }
func (files) Remove(name string) error                     { return os.Remove(name) }

func (f files) Resolve(name string) (string, error) {
	resolved, _, err := f.Trace(name)
	return resolved, err
}

// Trace differs from filepath.EvalSymlinks in following a link whose target is missing,
// which is where a write through that link would land.
func (files) Trace(name string) (resolved string, links []string, _ error) {
	resolved = "/"
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, part)
		if part == "" || part == "." || part == ".." {
			resolved = next
			continue
		}
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, syscall.EINVAL), errors.Is(err, fs.ErrNotExist): // not a link
			resolved = next
			continue
		case err != nil:
			return "", nil, &fs.PathError{Op: "resolve", Path: name, Err: errors.Unwrap(err)}
		}
		if links = append(links, next); len(links) > maxSymlinks {
			return "", nil, &fs.PathError{Op: "resolve", Path: name, Err: syscall.ELOOP}
		}
		if path.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
	}
	return resolved, links, nil
}
