// Package host defines a place where things run. A host only starts processes and opens
// files; shell state, background processes and file editing are written once, on top.
package host

import (
	"context"
	"io"
	"io/fs"
)

// Host is a machine, a container or a sandbox. One that fails returns an error: nothing
// ever runs somewhere else instead. It is safe for concurrent use.
type Host interface {
	// Name identifies the host to people, in approvals and in the audit.
	Name() string
	Facts(ctx context.Context) (Facts, error)
	// Start starts a process in a group of its own. The context bounds the start only.
	Start(ctx context.Context, cmd Command) (Process, error)
	// Files returns the host's file system, which is usable until ctx ends.
	Files(ctx context.Context) (FS, error)
	Close() error
}

// Facts are the few things that a prompt or a path needs to know about a host.
type Facts struct {
	OS       string // "linux", "darwin", "windows", ...
	Release  string // "Debian GNU/Linux 12", when known
	Arch     string
	Hostname string
	User     string
	Home     string
}

// Command is a process to start. It sees the host's own environment, plus Env.
type Command struct {
	Args []string
	Dir  string
	Env  []string // NAME=value
	PTY  bool
}

// Process is a started Command.
type Process interface {
	Stdin() io.WriteCloser
	// Output carries standard output and standard error, merged.
	Output() io.Reader
	// Wait returns the exit code, which is 128+N after signal N.
	Wait() (int, error)
	// Kill ends the process and everything in its group.
	Kill() error
}

// FS is a host's files. Paths are absolute and slash-separated, and errors match
// fs.ErrNotExist and its kin.
type FS interface {
	OpenFile(path string, flag int, perm fs.FileMode) (File, error)
	Stat(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	// Resolve follows every symlink in path. The end of the path need not exist.
	Resolve(path string) (string, error)
	MkdirAll(path string, perm fs.FileMode) error
	Rename(from, to string) error
	Remove(path string) error
}

// File is an open file on a host.
type File interface {
	io.ReadWriteCloser
	Stat() (fs.FileInfo, error)
	Chmod(mode fs.FileMode) error
	Chown(uid, gid int) error
	Sync() error
}
