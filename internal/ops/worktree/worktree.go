// Package worktree gives a session a git worktree of its own, and removes it only if it holds no work.
package worktree

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const folder = ".worktrees"

// Tree is a worktree on a new branch.
type Tree struct {
	Root, Branch string
	Dir          string // the place in it that matches where it was made from

	repository, base string
	env              []string
	copied           []string
}

func (t *Tree) git(dir string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.Command("git", args...)
	command.Dir, command.Env, command.Stderr = dir, t.env, &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %s (%w)", args[0], strings.TrimSpace(stderr.String()), err)
	}
	return strings.TrimSuffix(string(output), "\n"), nil
}

func (t *Tree) list(dir string, args ...string) ([]string, error) {
	output, err := t.git(dir, append([]string{"ls-files", "-z", "--others"}, args...)...)
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 }), err
}

// Make adds a worktree of the repository that dir is in, with the files that .worktreeinclude names.
func Make(dir string, env []string) (*Tree, error) {
	name := "hermes-" + strings.ToLower(rand.Text()[:8])
	t := &Tree{Branch: "hermes/" + name, env: env}
	facts, err := t.git(dir, "rev-parse", "--show-toplevel", "--show-prefix", "--verify", "HEAD")
	lines := strings.Split(facts, "\n")
	if err != nil || len(lines) != 3 {
		return nil, fmt.Errorf("a worktree needs a git repository with a commit, and %s is in none: %w", dir, err)
	}
	t.repository, t.base = lines[0], lines[2]
	t.Root = filepath.Join(t.repository, folder, name)
	t.Dir = filepath.Join(t.Root, lines[1])
	// The folder hides itself, so that no file of the user's has to change.
	if err := errors.Join(os.MkdirAll(filepath.Dir(t.Root), 0o755), os.WriteFile(filepath.Join(t.repository, folder, ".gitignore"), []byte("*\n"), 0o644)); err != nil {
		return nil, err
	}
	if _, err := t.git(t.repository, "worktree", "add", "-b", t.Branch, t.Root, t.base); err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(t.Dir, 0o755), t.include()); err != nil {
		_, removeErr := t.Remove()
		return nil, errors.Join(err, removeErr)
	}
	return t, nil
}

func (t *Tree) include() error {
	const list = ".worktreeinclude"
	if _, err := os.Stat(filepath.Join(t.repository, list)); err != nil {
		return nil
	}
	names, err := t.list(t.repository, "--ignored", "--exclude-from="+list, "--", ":!"+folder)
	for _, name := range names {
		from, to := filepath.Join(t.repository, name), filepath.Join(t.Root, name)
		// A link could lead out of the repository.
		if info, statErr := os.Lstat(from); err == nil && statErr == nil && info.Mode().IsRegular() {
			var data []byte
			if data, err = os.ReadFile(from); err == nil {
				err, t.copied = errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, data, info.Mode().Perm())), append(t.copied, name)
			}
		}
	}
	return err
}

// Remove removes the worktree and its branch, and reports whether it did. It keeps one with a commit,
// a change or a new file in it, even a file that git ignores.
func (t *Tree) Remove() (removed bool, _ error) {
	heads, headErr := t.git(t.Root, "rev-parse", "HEAD", t.Branch)
	changes, changesErr := t.git(t.Root, "status", "--porcelain", "--untracked-files=no")
	others, othersErr := t.list(t.Root)
	if err := errors.Join(headErr, changesErr, othersErr); err != nil {
		return false, err
	}
	if heads != t.base+"\n"+t.base || changes != "" || slices.ContainsFunc(others, t.isWork) {
		return false, nil
	}
	_, err := t.git(t.repository, "worktree", "remove", "--force", t.Root)
	if err == nil {
		_, err = t.git(t.repository, "branch", "-D", t.Branch)
	}
	return err == nil, err
}

func (t *Tree) isWork(name string) bool {
	if !slices.Contains(t.copied, name) {
		return true
	}
	original, originalErr := os.ReadFile(filepath.Join(t.repository, name))
	now, err := os.ReadFile(filepath.Join(t.Root, name))
	return originalErr != nil || err != nil || !bytes.Equal(original, now)
}
