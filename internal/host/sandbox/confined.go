package sandbox

import (
	"context"
	"io/fs"
	"sync/atomic"

	"hermes/internal/host"
	"hermes/internal/host/shellfs"
)

// contents is the part of host.FS that reads or changes what a path holds.
type contents interface {
	OpenFile(path string, flag int, perm fs.FileMode) (host.File, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	MkdirAll(path string, perm fs.FileMode) error
	Remove(path string) error
	Rename(from, to string) error
}

// fileShell stands in for os.Root on another machine. There, a command could swap a folder for
// a symlink between our resolving a path and using it, so a shell that the kernel holds to
// the file tools' limits does the using.
type fileShell struct {
	*Host
	files *shellfs.FS
	// enforced is nil until known. Where it is false no command runs, so none can race.
	enforced atomic.Pointer[bool]
}

func newFileShell(inner host.Host, limits Limits, launcher string) *fileShell {
	limits.Terminal, limits.File = limits.File, limits.Terminal
	s := &fileShell{Host: &Host{inner: inner, launcher: launcher, limits: limits}}
	s.files = shellfs.New(s)
	return s
}

// Start needs no keeper for its one process.
func (s *fileShell) Start(ctx context.Context, command host.Command) (host.Process, error) {
	process, _, err := s.launch(ctx, modeRun, command)
	return process, err
}

// guard returns inner, with its contents reached through the shell.
func (s *fileShell) guard(ctx context.Context, inner host.FS) (host.FS, error) {
	if s.enforced.Load() == nil {
		process, answer, err := s.launch(ctx, modeCheck, host.Command{Dir: "/"})
		if err == nil {
			process.Close()
		} else if answer.Problem == "" || answer.ABI >= abiTruncate {
			return nil, err
		}
		s.enforced.Store(new(err == nil))
	}
	if !*s.enforced.Load() {
		return inner, nil
	}
	return guarded{s.files.With(ctx), lookups{inner}}, nil
}

// guarded leaves lookups, which Landlock does not limit either, to the host's own files.
type guarded struct {
	contents
	lookups
}

// lookups puts its methods one level deeper than those of contents, which therefore win.
type lookups struct{ host.FS }
