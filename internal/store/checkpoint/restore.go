package checkpoint

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"hermes/internal/host"
)

const restoreReason = "before the rollback to "

// BeforeRestore tells whether a restore made the snapshot.
func (s Snapshot) BeforeRestore() bool { return strings.HasPrefix(s.Reason, restoreReason) }

// Restore puts target's directory back as it was, or only one file or folder of it, given as a
// resolved path. It returns how many files it changed, all of which it has saved first.
func (s *Store) Restore(ctx context.Context, target Snapshot, file string) (changed int, err error) {
	only, inside := relative(target.Dir, file)
	if file != "" && !inside {
		return 0, fmt.Errorf("%s is not in %s, which that checkpoint is of", file, target.Dir)
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return 0, err
	}
	defer unlock()
	files, err := s.Tools.Files(ctx)
	if err != nil {
		return 0, err
	}
	if _, err := files.Stat(target.Dir); errors.Is(err, fs.ErrNotExist) {
		if err := files.MkdirAll(target.Dir, 0o777); err != nil {
			return 0, err
		}
	}
	p, err := s.plan(ctx, target, only)
	if err != nil || len(p.changes) == 0 {
		return 0, errors.Join(err, leftAlone(p.left))
	}
	request := Request{Dir: target.Dir, Whole: p.whole, Reason: restoreReason + target.ID[:7], keep: target.ID}
	for _, c := range p.changes {
		request.Files = append(request.Files, path.Join(target.Dir, c.name))
	}
	saved, err := s.save(ctx, request)
	if err != nil {
		return 0, fmt.Errorf("nothing was restored, since what is there now could not be saved first: %w", err)
	}
	apply := func(c change, content []byte) {
		err := errors.New("it could not be saved first")
		if saved.covers(c.name) {
			err = s.reach(files, target.Dir, c.name)
		}
		if err == nil {
			err = s.put(ctx, files, path.Join(target.Dir, c.name), c, content)
		}
		if err != nil {
			p.left = append(p.left, fmt.Errorf("%s: %w", c.name, err))
		} else {
			changed++
		}
	}
	// Deleting comes first, since a new file or symlink may stand where a folder was.
	var writes []change
	for _, c := range p.changes {
		if c.to.id == "" {
			apply(c, nil)
		} else {
			writes = append(writes, c)
		}
	}
	err = s.contents(ctx, writes, apply)
	return changed, errors.Join(err, leftAlone(p.left))
}

func leftAlone(left []error) error {
	if len(left) == 0 {
		return nil
	}
	return fmt.Errorf("%d file(s) could not be restored:\n%w", len(left), errors.Join(left[:min(len(left), 10)]...))
}

func (s *Store) put(ctx context.Context, files host.FS, name string, c change, content []byte) error {
	if c.to.id == "" {
		return files.Remove(name)
	}
	// Writing in place keeps the owner, the mode and hard links.
	if c.from.id != "" && c.from.mode != modeLink && c.to.mode != modeLink {
		if file, err := files.OpenFile(name, os.O_WRONLY|os.O_TRUNC, 0); err == nil {
			return fill(file, c, content)
		}
	}
	if c.from.id != "" {
		if err := files.Remove(name); err != nil {
			return err
		}
	} else if err := errors.Join(files.MkdirAll(path.Dir(name), 0o777), removeFolders(files, name)); err != nil {
		return err
	}
	if c.to.mode == modeLink {
		link := host.Command{Dir: "/", Args: []string{"/bin/sh", "-c", `exec ln -sn -- "$0" "$1"`, string(content), name}}
		return execute(ctx, s.Tools, link, "", func(out *bufio.Reader) error {
			_, err := io.Copy(io.Discard, out)
			return err
		})
	}
	mode := fs.FileMode(0o644)
	if c.private {
		mode = 0o600
	}
	file, err := files.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return fill(file, c, content)
}

// removeFolders removes a tree of nothing but folders, if one stands at name.
func removeFolders(files host.FS, name string) error {
	entries, err := files.ReadDir(name)
	if err != nil {
		return nil
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			return errors.New("a folder with other files stands in its place")
		} else if err := removeFolders(files, path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return files.Remove(name)
}

func fill(file host.File, c change, content []byte) (err error) {
	defer func() { err = errors.Join(err, file.Close()) }()
	if _, err := file.Write(content); err != nil || (c.from.mode == modeExecutable) == (c.to.mode == modeExecutable) && c.from.id != "" {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	mode := info.Mode().Perm() &^ 0o111
	if c.to.mode == modeExecutable {
		mode |= mode & 0o444 >> 2
	}
	return file.Chmod(mode)
}
