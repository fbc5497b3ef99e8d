// Package gitsource fetches what people install from git.
package gitsource

import (
	"context"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hermes/internal/config"
)

// Source is a repository, and a folder in it.
type Source struct{ Address, Folder string }

// Parse reads a git URL with perhaps #FOLDER, or OWNER/REPO[/FOLDER] on GitHub.
func Parse(source string) (_ Source, ok bool) {
	if strings.Contains(source, "://") || strings.HasPrefix(source, "git@") {
		address, folder, _ := strings.Cut(source, "#")
		return Source{address, folder}, true
	}
	parts := strings.Split(source, "/")
	if len(parts) < 2 || slices.ContainsFunc(parts, func(part string) bool { return part == "" || part[0] == '.' || part[0] == '~' }) {
		return Source{}, false
	}
	return Source{"https://github.com/" + parts[0] + "/" + parts[1], path.Join(parts[2:]...)}, true
}

// Clone returns the folder, in a clone under scratch.
func (s Source) Clone(ctx context.Context, cfg *config.Config, scratch string) (string, error) {
	dir := filepath.Join(scratch, path.Clean("/"+strings.TrimSuffix(path.Base(s.Address), ".git")))
	// Without symlinks, nothing in the clone can point at this machine's files.
	err := Git(ctx, cfg, "clone", "--config=core.symlinks=false", "--quiet", "--depth=1", "--", s.Address, dir)
	return filepath.Join(dir, path.Clean("/"+s.Folder)), err
}

// Git runs a command that may reach a remote.
func Git(ctx context.Context, cfg *config.Config, args ...string) error {
	git := exec.CommandContext(ctx, "git", append([]string{"-c", "protocol.ext.allow=never"}, args...)...)
	git.Env = append(cfg.ChildEnv(), "GIT_TERMINAL_PROMPT=0")
	if output, err := git.CombinedOutput(); err != nil {
		return fmt.Errorf("git: %w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}
