package local

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"hermes/internal/host"
)

// Start implements host.Host. All that we start here leans on a POSIX shell and process groups.
func (*Host) Start(context.Context, host.Command) (host.Process, error) { return nil, ErrWindows }

func find(program, _ string) (string, error) { return exec.LookPath(program) }

func (files) OpenFile(name string, flag int, perm fs.FileMode) (host.File, error) {
	file, err := os.OpenFile(name, flag, perm)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Trace serves only to read the home's own files, since no tool gets this host.
func (files) Trace(name string) (resolved string, links []string, err error) {
	resolved, err = filepath.EvalSymlinks(name)
	return resolved, nil, err
}

func (files) Inode(string) (host.Inode, error) { return host.Inode{}, ErrWindows }
