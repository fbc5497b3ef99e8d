// Package host defines a place where things run. A host only starts processes and opens
// files; shell state, background processes and file editing are written once, on top.
package host

import (
	"cmp"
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
	// Start starts a process as the leader of a new group. The context bounds the start only.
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
	Limits   string // what a sandbox lets the tools reach, in a few words; blank without one
	// Isolated is set while nothing that runs there can reach the user's own files or a
	// container engine, so that only hardline rules apply.
	Isolated bool
}

// GoArch returns Go's name for what uname -m prints.
func GoArch(machine string) string {
	return cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64", "i686": "386", "armv7l": "arm"}[machine], machine)
}

// Remote is a Host that does not share this program's files.
type Remote interface {
	// Folders returns where work starts unless terminal.cwd says otherwise, and a folder for
	// our own files there, which need not exist yet.
	Folders(ctx context.Context) (start, cache string, err error)
	// Program returns the path of a copy of this program there, or says why none can run.
	Program(ctx context.Context) (string, error)
}

// Explainer is a Host whose own limits can be why a command failed.
type Explainer interface {
	// Explain returns a few words for people and advice for the model, if output shows a refusal.
	Explain(output string) (cause, hint string)
}

// Permitter is an FS that can tell ahead whether it would refuse a resolved path.
type Permitter interface {
	Permit(path string, write bool) error
}

// Command is a process to start. It sees the host's own environment, plus Env.
type Command struct {
	Args []string
	Dir  string
	Env  []string // NAME=value
	PTY  bool     // without one, the process has no terminal at all
	// Idle is for a process that serves requests, and tells whether it has none. A host that costs
	// money may stop under such a process; any other keeps it going.
	Idle func() bool
}

// Process is a started Command. Its methods may be called concurrently.
type Process interface {
	// Stdin is the process's input. On a PTY, closing it types end-of-file.
	Stdin() io.WriteCloser
	// Stdout and Stderr must both be read. They end when the last process that holds them
	// does, which may be after Wait returns. On a PTY, everything arrives on Stdout.
	Stdout() io.Reader
	Stderr() io.Reader
	// Wait returns the exit code, which is 128+N after signal N. An error means that the
	// outcome is unknown.
	Wait() (int, error)
	// Kill ends a process that is still running, and everything in its group.
	Kill() error
	// Close releases the streams.
	Close() error
}

// FS is a host's files. Paths are absolute and slash-separated, and errors match
// fs.ErrNotExist and its kin.
type FS interface {
	// OpenFile does not wait for the other end of a FIFO.
	OpenFile(path string, flag int, perm fs.FileMode) (File, error)
	Stat(path string) (fs.FileInfo, error)
	Inode(path string) (Inode, error)
	// ReadDir lists a directory in order of name.
	ReadDir(path string) ([]fs.DirEntry, error)
	// Resolve follows every symlink in path. The end of the path need not exist.
	Resolve(path string) (string, error)
	// Trace is Resolve that also returns where each symlink on the way lies.
	Trace(path string) (resolved string, links []string, err error)
	MkdirAll(path string, perm fs.FileMode) error
	Rename(from, to string) error
	Remove(path string) error
}

// Inode is what replacing a file with a new one must preserve, beyond its mode.
type Inode struct {
	UID, GID int
	// Irreplaceable is set for a file with other hard links, an ACL or extended attributes.
	Irreplaceable bool
}

// File is an open file on a host.
type File interface {
	io.ReadWriteCloser
	Stat() (fs.FileInfo, error)
	Chmod(mode fs.FileMode) error
	Chown(uid, gid int) error
	Truncate(size int64) error
	Sync() error
}
