package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"hermes/internal/host"
)

// files is a host's files, less what the file tools may not reach.
type files struct {
	inner  host.FS
	limits *resolved
	local  bool
}

// refusal is a host.ErrPathLimit and an fs.ErrPermission that names the setting.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Is(target error) bool {
	return target == host.ErrPathLimit || target == fs.ErrPermission
}

// top returns the listed path that lets the tools at a resolved name, or "" if nothing limits them.
func (f files) top(name string, write bool) (string, error) {
	var top Entry
	if scope := f.limits.File; scope.Limited() {
		var found bool
		if top, found = holder(scope.Allowed, name); !found {
			if top, found = holder(scope.ReadOnly, name); !found || write {
				return "", scope.refuse(name, write, top)
			}
		}
	}
	if write && len(f.limits.Writes) > 0 {
		safe, found := holder(f.limits.Writes, name)
		if !found {
			return "", refusal(fmt.Sprintf("path outside allowed_paths for writing: %s (%s)", name, describe(f.limits.Writes)))
		}
		if len(safe.Path) > len(top.Path) {
			top = safe
		}
	}
	return top.Path, nil
}

func (s Scope) refuse(name string, write bool, readOnly Entry) error {
	text := fmt.Sprintf("path outside allowed_paths: %s (%s)", name, describe(s.Allowed))
	if readOnly.Path != "" {
		text += "; " + readOnly.Setting + " only lets it be read"
	} else if !write {
		text += "; the user can add it to " + s.readOnlySetting()
	}
	return refusal(text)
}

// Permit implements host.Permitter.
func (f files) Permit(name string, write bool) error {
	_, err := f.top(name, write)
	return err
}

// operations is the part of host.FS that acts on one path.
type operations interface {
	OpenFile(path string, flag int, perm fs.FileMode) (host.File, error)
	Stat(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	MkdirAll(path string, perm fs.FileMode) error
	Remove(path string) error
}

func (f files) below(top string) operations {
	if f.local && top != "" {
		return rooted(top)
	}
	return f.inner
}

// at does an operation on what name resolves to, if the limits allow it.
func at[T any](f files, name string, write bool, do func(on operations, name string) (T, error)) (none T, _ error) {
	// os.Root needs no resolving first, unless a link leads from one listed path to another.
	if top, err := f.top(name, write); err == nil && (top == "" || f.local) {
		if result, err := do(f.below(top), name); err == nil || top == "" {
			return result, err
		}
	}
	name, err := f.Resolve(name)
	if err != nil {
		return none, err
	}
	top, err := f.top(name, write)
	if err != nil {
		return none, err
	}
	return do(f.below(top), name)
}

func (f files) Resolve(name string) (string, error) {
	resolved, _, err := f.Trace(name)
	return resolved, err
}

func (f files) Trace(name string) (string, []string, error) {
	resolved, links, err := f.inner.Trace(name)
	if err != nil {
		if refused := f.Permit(path.Clean(name), false); refused != nil {
			err = refused
		}
	}
	return resolved, links, err
}

func (f files) OpenFile(name string, flag int, perm fs.FileMode) (host.File, error) {
	write := flag&(os.O_WRONLY|os.O_RDWR|os.O_CREATE|os.O_TRUNC) != 0
	return at(f, name, write, func(on operations, name string) (host.File, error) { return on.OpenFile(name, flag, perm) })
}

// Stat also sees the folders that commands may be in, so that the shell can keep its place.
func (f files) Stat(name string) (fs.FileInfo, error) {
	info, err := at(f, name, false, operations.Stat)
	if errors.Is(err, host.ErrPathLimit) {
		if dir, _ := f.inner.Resolve(name); holds(f.limits.Terminal.readable(), dir) && host.IsDir(f.inner, dir) {
			return f.inner.Stat(dir)
		}
	}
	return info, err
}

func (f files) Inode(name string) (host.Inode, error) {
	if _, err := f.Stat(name); err != nil {
		return host.Inode{}, err
	}
	return f.inner.Inode(name)
}

func (f files) ReadDir(name string) ([]fs.DirEntry, error) {
	return at(f, name, false, operations.ReadDir)
}

func (f files) MkdirAll(name string, perm fs.FileMode) error {
	_, err := at(f, name, true, func(on operations, name string) (struct{}, error) { return struct{}{}, on.MkdirAll(name, perm) })
	return err
}

// entry resolves all of name but its last part, which is what Remove and Rename change.
func (f files) entry(name string) (resolved, top string, err error) {
	dir, base := path.Split(name)
	if dir, err = f.Resolve(dir); err != nil {
		return "", "", err
	}
	resolved = path.Join(dir, base)
	if top, err = f.top(resolved, true); err == nil && top == resolved {
		_, err = f.top(path.Dir(resolved), true)
	}
	return resolved, top, err
}

func (f files) Remove(name string) error {
	name, top, err := f.entry(name)
	if err != nil {
		return err
	}
	return f.below(top).Remove(name)
}

func (f files) Rename(from, to string) error {
	from, fromTop, err := f.entry(from)
	if err != nil {
		return err
	}
	to, toTop, err := f.entry(to)
	if err != nil {
		return err
	}
	if !f.local || fromTop == "" {
		return f.inner.Rename(from, to)
	}
	return rooted(fromTop).rename(from, rooted(toTop), to)
}
