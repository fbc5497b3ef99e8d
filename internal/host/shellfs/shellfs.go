// Package shellfs gives the files of a host that offers nothing but processes. It needs a POSIX
// sh and the usual utilities of GNU, busybox or BSD. Most operations take one round trip.
package shellfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"hermes/internal/host"
)

// As in Linux.
const (
	maxPath = 4096
)

// FS is a host.FS that is safe for concurrent use; calls take turns. It opens only regular
// files, and holds them by name. Times are in whole seconds.
type FS struct {
	pool *pool
	ctx  context.Context
}

// New returns the files of h. A shell starts at the first call, and again if it has died.
func New(h host.Host) *FS {
	return &FS{pool: &pool{host: h, turn: make(chan struct{}, 1)}, ctx: context.Background()}
}

// With returns the same files, on the same shell, with calls that end when ctx does.
// It is what Host.Files returns.
func (f *FS) With(ctx context.Context) *FS { return &FS{pool: f.pool, ctx: ctx} }

// Close ends the shell, for every FS that shares it.
func (f *FS) Close() error {
	f.pool.close()
	return nil
}

// do sends a request about name once. The script gets the host's umask.
func (f *FS) do(op, name string, script func(umask fs.FileMode) string) (output []byte, err error) {
	if err = check(name); err == nil {
		err = f.pool.with(f.ctx, func(s *session) (err error) {
			var ok bool
			if output, ok, err = s.exchange(f.ctx, script(s.umask)); err == nil && !ok {
				err = cause(output)
			}
			return err
		})
	}
	if err != nil {
		return nil, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return output, nil
}

func check(name string) error {
	switch {
	case !path.IsAbs(name) || strings.Contains(name, "\x00"):
		return syscall.EINVAL
	case len(name) >= maxPath:
		return syscall.ENAMETOOLONG
	}
	return nil
}

func (f *FS) change(op, name, script string) error {
	_, err := f.do(op, name, func(fs.FileMode) string { return script })
	return err
}

// ask is for a request that changes nothing, and so can be sent again to a new shell.
func (f *FS) ask(op, name, script string) ([]byte, error) {
	fixed := func(fs.FileMode) string { return script }
	output, err := f.do(op, name, fixed)
	if errors.Is(err, errLost) {
		return f.do(op, name, fixed)
	}
	return output, err
}

func (f *FS) describe(command, name string) (*info, error) {
	output, err := f.ask("stat", name, words(command, name))
	if err != nil {
		return nil, err
	}
	return parseInfo(name, string(output))
}

func (f *FS) stat(command, name string) (fs.FileInfo, error) {
	i, err := f.describe(command, name)
	if err != nil {
		return nil, err
	}
	return i, nil
}

// Stat implements host.FS.
func (f *FS) Stat(name string) (fs.FileInfo, error) { return f.stat("describe -L", name) }

// Inode implements host.FS. It sees an ACL where ls marks one, and attributes where ls or getfattr shows them.
func (f *FS) Inode(name string) (host.Inode, error) {
	i, err := f.describe("inode", name)
	if err != nil {
		return host.Inode{}, err
	}
	return i.inode, nil
}

// ReadDir implements host.FS.
func (f *FS) ReadDir(name string) (entries []fs.DirEntry, _ error) {
	dir := strings.TrimSuffix(name, "/") + "/"
	output, err := f.ask("open", name, words("list", dir))
	for record := range strings.SplitSeq(string(output), "\x00") {
		if record != "" {
			entries = append(entries, entry{f, dir, record[1:], record[0]})
		}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// Resolve implements host.FS.
func (f *FS) Resolve(name string) (string, error) {
	resolved, _, err := f.Trace(name)
	return resolved, err
}

// Trace implements host.FS. It takes one round trip, and one more for each link.
func (f *FS) Trace(name string) (_ string, links []string, _ error) {
	for rest := name; len(links) <= host.MaxSymlinks; {
		if err := check(rest); err != nil {
			return "", nil, &fs.PathError{Op: "resolve", Path: name, Err: err}
		}
		// The way as it would be with no link on it, and what remains after each step.
		var steps, remains []string
		resolved := "/"
		for rest != "" {
			var part string
			part, rest, _ = strings.Cut(rest, "/")
			if resolved = path.Join(resolved, part); part != "" && part != "." && part != ".." {
				steps, remains = append(steps, resolved), append(remains, rest)
			}
		}
		output, err := f.ask("resolve", name, words("firstlink", steps...))
		if err != nil {
			return "", nil, err
		} else if len(output) == 0 {
			return resolved, links, nil
		}
		number, target, _ := strings.Cut(strings.TrimSuffix(string(output), "\n"), " ")
		at, err := strconv.Atoi(number)
		if err != nil || at < 0 || at >= len(steps) {
			return "", nil, &fs.PathError{Op: "resolve", Path: name, Err: cause(output)}
		}
		if links = append(links, steps[at]); !path.IsAbs(target) {
			target = path.Dir(steps[at]) + "/" + target
		}
		rest = target + "/" + remains[at]
	}
	return "", nil, &fs.PathError{Op: "resolve", Path: name, Err: syscall.ELOOP}
}

// MkdirAll implements host.FS.
func (f *FS) MkdirAll(name string, perm fs.FileMode) error {
	_, err := f.do("mkdir", name, func(umask fs.FileMode) string {
		return fmt.Sprintf("(umask %03o; %s)", umask|^perm&fs.ModePerm, words("mkdir -p", name))
	})
	return err
}

// Rename implements host.FS. Between file systems it copies, as mv does.
func (f *FS) Rename(from, to string) error {
	if err := check(to); err != nil {
		return &fs.PathError{Op: "rename", Path: to, Err: err}
	}
	return f.change("rename", from, words("rename", from, to))
}

// Remove implements host.FS.
func (f *FS) Remove(name string) error { return f.change("remove", name, words("remove", name)) }
