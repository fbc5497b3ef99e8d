package ssh

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"hermes/internal/host"
)

const (
	maxAhead = 128 // parts of a path that are looked up at once
	// A tool resolves, stats and opens a path in one breath. For this long, and while we send
	// nothing that could change a file, the first answer serves all three.
	breath = 100 * time.Millisecond
)

// files is a host's files over SFTP.
type files struct {
	host *Host
	ctx  context.Context

	mu     sync.Mutex
	recent *sighting
}

// sighting is what one look at the server showed. It does not change.
type sighting struct {
	entries  map[string]entry       // by lstat
	followed map[string]fs.FileInfo // by stat
	at       time.Time
	changes  uint64
}

type entry struct {
	info fs.FileInfo
	err  error
}

func (e entry) isLink() bool { return e.err == nil && e.info.Mode()&fs.ModeSymlink != 0 }

func (f *files) seen() sighting {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.recent == nil || time.Since(f.recent.at) > breath || f.recent.changes != f.host.changes.Load() {
		return sighting{}
	}
	return *f.recent
}

func (f *files) saw(s sighting) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.at = time.Now()
	f.recent = &s
}

// once sends a request to the current session.
func once[T any](f *files, op, name string, request func(*fileServer) (T, error)) (none T, _ error) {
	f.host.sftp.forgetIf(func(server *fileServer) bool { return server != nil && server.session.hasExited() })
	server, err := f.host.sftp.get(f.ctx, f.host.startSFTP)
	if err != nil {
		return none, err
	}
	if server == nil {
		return none, errors.New("the server no longer offers SFTP; try again")
	}
	return ask(f.ctx, f.host, server, op, name, func() (T, error) { return request(server) })
}

// look is for a request that changes nothing, and so may be sent again.
func look[T any](f *files, op, name string, request func(*fileServer) (T, error)) (T, error) {
	result, err := once(f, op, name, request)
	if errors.Is(err, errLost) {
		return once(f, op, name, request)
	}
	return result, err
}

func (f *files) change(op, name string, request func(*fileServer) error) error {
	defer f.host.changes.Add(1)
	_, err := once(f, op, name, func(server *fileServer) (struct{}, error) { return struct{}{}, request(server) })
	return err
}

func (f *files) Stat(name string) (fs.FileInfo, error) {
	if e, found := f.seen().entries[name]; found && !e.isLink() {
		if e.err != nil {
			return nil, &fs.PathError{Op: "stat", Path: name, Err: e.err}
		}
		return e.info, nil
	}
	changes := f.host.changes.Load()
	info, err := look(f, "stat", name, func(server *fileServer) (fs.FileInfo, error) { return server.Stat(name) })
	if err == nil {
		f.saw(sighting{followed: map[string]fs.FileInfo{name: info}, changes: changes})
	}
	return info, err
}

// Inode goes through the shell, since SFTP shows neither hard links nor ACLs.
func (f *files) Inode(name string) (host.Inode, error) {
	if f.host.windows() { // where every file has an ACL, and older servers delete before they rename
		return host.Inode{Irreplaceable: true}, nil
	}
	return f.host.shellFiles.With(f.ctx).Inode(name)
}

func (f *files) ReadDir(name string) ([]fs.DirEntry, error) {
	infos, err := look(f, "open", name, func(server *fileServer) ([]fs.FileInfo, error) { return server.ReadDir(name) })
	entries := make([]fs.DirEntry, len(infos))
	for i, info := range infos {
		entries[i] = fs.FileInfoToDirEntry(info)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

func (f *files) Resolve(name string) (string, error) {
	resolved, _, err := f.Trace(name)
	return resolved, err
}

// Trace takes one round trip, and two more for each link.
func (f *files) Trace(name string) (resolved string, links []string, err error) {
	if f.host.windows() {
		if err := checkWindowsPath(name); err != nil {
			return "", nil, err
		}
	}
	entries := f.seen().entries
	return host.Trace(name, func(next, rest string) (_ string, err error) {
		if _, found := entries[next]; !found {
			if entries, err = f.lookAhead(next, rest); err != nil {
				return "", err
			}
		}
		if e := entries[next]; e.err != nil && !errors.Is(e.err, fs.ErrNotExist) {
			return "", &fs.PathError{Op: "resolve", Path: name, Err: e.err}
		} else if !e.isLink() {
			return "", nil
		}
		target, err := look(f, "resolve", name, func(server *fileServer) (string, error) { return server.ReadLink(next) })
		if err == nil && f.host.windows() {
			target = host.Abs(*f.host.facts.Load(), path.Dir(next), target)
		}
		return target, err
	})
}

// lookAhead asks at once about a path, and each step that rest takes
// from there if it meets no link.
func (f *files) lookAhead(first, rest string) (map[string]entry, error) {
	names := []string{first}
	for part := range strings.SplitSeq(rest, "/") {
		if part != "" && len(names) < maxAhead {
			names = append(names, path.Join(names[len(names)-1], part))
		}
	}
	changes := f.host.changes.Load()
	entries, err := look(f, "resolve", names[len(names)-1], func(server *fileServer) (map[string]entry, error) {
		found := make([]entry, len(names))
		var requests sync.WaitGroup
		for i, name := range names {
			requests.Go(func() { found[i].info, found[i].err = server.Lstat(name) })
		}
		requests.Wait()
		entries := make(map[string]entry, len(names))
		for i, e := range found {
			if e.err != nil {
				if e.err = translate(e.err); errors.Is(e.err, errLost) {
					return nil, e.err
				}
			}
			entries[names[i]] = e
		}
		return entries, nil
	})
	if err == nil {
		f.saw(sighting{entries: entries, changes: changes})
	}
	return entries, err
}

func (f *files) MkdirAll(name string, perm fs.FileMode) error {
	info, err := f.Stat(name)
	if err == nil && !info.IsDir() {
		return &fs.PathError{Op: "mkdir", Path: name, Err: syscall.ENOTDIR}
	} else if !errors.Is(err, fs.ErrNotExist) || name == path.Dir(name) {
		return err
	}
	if err := f.MkdirAll(path.Dir(name), perm); err != nil {
		return err
	}
	return f.change("mkdir", name, func(server *fileServer) error {
		made := server.Mkdir(name)
		info, err := server.Stat(name)
		switch {
		case made != nil && (err != nil || !info.IsDir()):
			return made
		case made == nil && err == nil && info.Mode().Perm()&^perm != 0:
			return server.Chmod(name, info.Mode()&^(fs.ModePerm&^perm))
		}
		return err
	})
}

func (f *files) Rename(from, to string) error {
	if f.host.windows() && strings.EqualFold(from, to) { // older servers would delete the file
		return &fs.PathError{Op: "rename", Path: to, Err: syscall.EEXIST}
	}
	return f.change("rename", from, func(server *fileServer) error {
		if _, replaces := server.HasExtension("posix-rename@openssh.com"); replaces {
			return server.PosixRename(from, to)
		}
		return server.Rename(from, to)
	})
}

func (f *files) Remove(name string) error {
	return f.change("remove", name, func(server *fileServer) error { return server.Remove(name) })
}
