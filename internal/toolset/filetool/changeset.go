package filetool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"hermes/internal/host"
)

const maxPatchedSize = 64 << 20

// changeset plans changes to several files in memory, and then makes all of them or none.
type changeset struct {
	files    host.FS
	contents map[string]*string // as planned so far; nil for a path that is gone
	steps    []step
}

// step is a write to path, a move of it, or its removal.
type step struct {
	action        action
	path          string
	moveTo        string
	before, after string
}

func newChangeset(files host.FS) *changeset {
	return &changeset{files: files, contents: map[string]*string{}}
}

func (c *changeset) read(name string) (string, error) {
	if content, planned := c.contents[name]; planned {
		if content == nil {
			return "", fmt.Errorf("%s is deleted or moved earlier in the patch", name)
		}
		return *content, nil
	}
	data, err := host.ReadFile(c.files, name, maxPatchedSize)
	return string(data), err
}

func (c *changeset) checkFree(name string) error {
	content, planned := c.contents[name]
	if !planned {
		if _, err := c.files.Stat(name); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
	} else if content == nil {
		return nil
	}
	return fmt.Errorf("%s already exists; update it, or delete it first", name)
}

func (c *changeset) add(name, content string) error {
	if err := c.checkFree(name); err != nil {
		return err
	}
	c.contents[name], c.steps = &content, append(c.steps, step{action: add, path: name, after: content})
	return nil
}

func (c *changeset) update(name string, change func(string) (string, error)) error {
	before, err := c.read(name)
	if err != nil {
		return err
	}
	after, err := change(before)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if after != before {
		c.contents[name], c.steps = &after, append(c.steps, step{action: update, path: name, before: before, after: after})
	}
	return nil
}

// remove plans to delete name or, given a destination, to move it there.
func (c *changeset) remove(name, moveTo string) error {
	if moveTo != "" {
		content, err := c.read(name)
		if err != nil {
			return err
		}
		if err := c.checkFree(moveTo); err != nil {
			return err
		}
		c.contents[moveTo] = &content
	} else if err := c.checkRemovable(name); err != nil {
		return err
	}
	c.contents[name], c.steps = nil, append(c.steps, step{action: remove, path: name, moveTo: moveTo})
	return nil
}

func (c *changeset) checkRemovable(name string) error {
	if _, planned := c.contents[name]; planned {
		_, err := c.read(name)
		return err
	}
	if target, err := c.files.Resolve(name); err == nil && target != name {
		return nil // a symlink, wherever it points
	}
	info, err := c.files.Stat(name)
	if err != nil {
		return err
	}
	return host.CheckRegular(name, info)
}

// commit takes the steps, and undoes them if one fails. A deleted file is only set aside
// until the end, so that it can come back as it was.
func (c *changeset) commit() error {
	var undo []func() error
	var setAside []string
	take := func(s step) error {
		if s.action == update {
			if err := save(c.files, s.path, s.after); err != nil {
				return err
			}
			undo = append(undo, func() error { return save(c.files, s.path, s.before) })
			return nil
		}
		to := s.moveTo
		if s.action == add {
			to = s.path
		} else if to == "" {
			to = path.Join(path.Dir(s.path), ".hermes-"+rand.Text()[:12]+".deleted")
			setAside = append(setAside, to)
		}
		created, err := makeParents(c.files, to)
		for _, dir := range slices.Backward(created) {
			undo = append(undo, func() error { _ = c.files.Remove(dir); return nil })
		}
		switch {
		case err != nil:
		case s.action == add:
			if err = save(c.files, to, s.after); err == nil {
				undo = append(undo, func() error { return c.files.Remove(to) })
			}
		default:
			if err = c.files.Rename(s.path, to); err == nil {
				undo = append(undo, func() error { return c.files.Rename(to, s.path) })
			}
		}
		return err
	}
	for _, s := range c.steps {
		if err := take(s); err != nil {
			return rollBack(undo, err)
		}
	}
	var err error
	for _, name := range setAside {
		err = errors.Join(err, c.files.Remove(name))
	}
	if err != nil {
		return fmt.Errorf("the patch was applied, but a deleted file remains under another name: %w", err)
	}
	return nil
}

func rollBack(undo []func() error, cause error) error {
	var err error
	for _, f := range slices.Backward(undo) {
		err = errors.Join(err, f())
	}
	if err != nil {
		return fmt.Errorf("%w; undoing the earlier changes failed too, so check each file: %w", cause, err)
	}
	return fmt.Errorf("nothing was changed: %w", cause)
}
