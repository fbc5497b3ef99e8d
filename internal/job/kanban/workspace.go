package kanban

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"hermes/internal/host"
	"hermes/internal/profile"
	"hermes/internal/store/kanban"
	"hermes/internal/tool"
)

const (
	scratchFolder = "hermes-tasks"
	tidyPatience  = 30 * time.Second
)

// site is a profile's host, within its path limits.
type site struct {
	profile.Place
	facts host.Facts
	files host.FS
}

func onSite(ctx context.Context, p *profile.Profile, use func(site) error) (err error) {
	var s site
	if s.Place, err = p.ErrandPlace(ctx); err != nil {
		return err
	}
	if s.facts, err = s.Host.Facts(ctx); err == nil {
		s.files, err = s.Host.Files(ctx)
	}
	if err == nil {
		err = use(s)
	}
	return errors.Join(err, s.Close())
}

// resolve reads a path from where the profile's shell starts.
func (s site) resolve(name string) (string, error) {
	return s.files.Resolve(host.Abs(s.facts, host.Abs(s.facts, s.facts.Home, s.Dir), name))
}

func (s site) has(name string) bool {
	_, err := s.files.Stat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

type starter func(dir string, extra ...tool.Tool) (*profile.Errand, error)

// prepareFolder returns where an admin's task is to run.
func (a attempt) prepareFolder(ctx context.Context, p *profile.Profile, start starter) (dir string, _ error) {
	t := a.Task
	if strings.ContainsAny(t.ID, `./\`) {
		return "", errors.New("the task's id cannot be a folder's name")
	}
	err := onSite(ctx, p, func(s site) (err error) {
		if t.WorkspaceKind != kanban.Dir && t.WorkspaceKind != kanban.Worktree {
			dir, err = a.makeScratch(s)
			return err
		}
		if dir, err = s.resolve(cmp.Or(t.WorkspacePath, ".")); err != nil {
			return err
		}
		if t.WorkspaceKind == kanban.Dir && !host.IsDir(s.files, dir) {
			return fmt.Errorf("%s is not a folder on host %s, within its path limits", dir, s.Host.Name())
		}
		// The Python Hermes replaces the path of the repository with that of the task's worktree.
		if t.WorkspaceKind == kanban.Worktree && path.Base(dir) != t.ID {
			repository := dir
			if dir = path.Join(repository, ".worktrees", t.ID); !s.has(dir) {
				if err := addWorktree(start, repository, dir, cmp.Or(t.Branch, "wt/"+t.ID)); err != nil {
					return err
				}
			}
		}
		return a.WorkIn(dir, "")
	})
	return dir, err
}

func (a attempt) makeScratch(s site) (string, error) {
	dir, err := s.resolve(path.Join(scratchFolder, a.Task.ID))
	if err != nil {
		return "", err
	}
	var madeOn string
	if !s.has(dir) || a.Task.Folder == dir && a.Task.MadeOn == s.Host.Name() {
		madeOn = s.Host.Name()
	}
	if err := a.WorkIn(dir, madeOn); err != nil {
		return "", err
	}
	return dir, s.files.MkdirAll(dir, 0o700)
}

// addWorktree goes through the gate, since git runs the repository's hooks.
func addWorktree(start starter, repository, dir, branch string) error {
	errand, err := start(repository)
	if err != nil {
		return err
	}
	command, _ := json.Marshal(fmt.Sprintf("git worktree add -b %s %s || git worktree add %[2]s -- %[1]s", host.Quote(branch), host.Quote(dir))) // a string always encodes
	outcome, err := errand.Call("terminal", `{"command":`+string(command)+`}`)
	if err == nil && outcome.Failure != "" {
		var result struct{ Output string }
		_ = json.Unmarshal([]byte(outcome.Result), &result) // a call that was refused has none
		said := slices.Compact(strings.Split(cmp.Or(result.Output, outcome.Failure), "\n"))
		err = fmt.Errorf("git could not add a worktree to %s: %.500s", repository, strings.Join(said, "; "))
	}
	return errors.Join(err, errand.Close())
}

// tidyFolder removes a scratch folder that is empty once its task is done.
func (a attempt) tidyFolder(ctx context.Context, p *profile.Profile) error {
	if a.Task.MadeOn == "" || !a.IsDone() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, tidyPatience)
	defer cancel()
	return onSite(ctx, p, func(s site) error {
		if s.Host.Name() != a.Task.MadeOn || !host.IsDir(s.files, a.Task.Folder) || s.files.Remove(a.Task.Folder) != nil {
			return nil
		}
		return a.Board().ForgetFolder(a.Task.ID)
	})
}

// RemoveFolder removes the scratch folder that was made for a task, with all that is in it.
func RemoveFolder(ctx context.Context, assignee *profile.Profile, t kanban.Task) error {
	return onSite(ctx, assignee, func(s site) error {
		if s.Host.Name() != t.MadeOn {
			return fmt.Errorf("%s was left: it is on host %s, and profile %s now works on %s", t.Folder, t.MadeOn, t.Assignee, s.Host.Name())
		}
		if real, err := s.files.Resolve(t.Folder); err != nil || real != t.Folder || path.Base(real) != t.ID {
			return cmp.Or(err, fmt.Errorf("%s was left: it now leads to %s", t.Folder, real))
		}
		if !s.has(t.Folder) {
			return nil
		}
		return removeTree(s.files, t.Folder)
	})
}

// removeTree follows no link.
func removeTree(files host.FS, dir string) error {
	entries, err := files.ReadDir(dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		if name := path.Join(dir, entries[i].Name()); entries[i].Type() == fs.ModeDir {
			err = removeTree(files, name)
		} else {
			err = files.Remove(name)
		}
	}
	if err != nil {
		return err
	}
	return files.Remove(dir)
}
