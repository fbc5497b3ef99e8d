package local

import (
	"io/fs"
	"os"
)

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
