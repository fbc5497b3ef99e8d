// Package pluginhub installs and removes plugins. It runs none of their code.
package pluginhub

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"hermes/internal/config"
	"hermes/internal/ops/gitsource"
	"hermes/internal/tool/hook"
)

const fetchTimeout = 2 * time.Minute

// Find returns an installed plugin.
func Find(home config.Home, name string) (hook.Plugin, error) {
	plugins := hook.Plugins(home)
	if at := slices.IndexFunc(plugins, func(p hook.Plugin) bool { return p.Is(name) }); at >= 0 {
		return plugins[at], nil
	}
	return hook.Plugin{}, fmt.Errorf("there is no plugin %q; `hermes plugins list` shows them", name)
}

// Install copies a plugin from a folder or from git. One that it replaces is moved to kept.
func Install(ctx context.Context, cfg *config.Config, source string, force bool) (plugin hook.Plugin, kept string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	if err := os.MkdirAll(cfg.Home.Path("plugins"), 0o700); err != nil {
		return plugin, "", err
	}
	scratch, err := os.MkdirTemp(cfg.Home.Path("plugins"), ".new-")
	if err != nil {
		return plugin, "", err
	}
	defer os.RemoveAll(scratch)
	dir, err := fetch(ctx, cfg, source, scratch)
	if err != nil {
		return plugin, "", err
	}
	plugin, found := hook.ReadPlugin(dir)
	if !found {
		return plugin, "", fmt.Errorf("%s holds no plugin.yaml; for a plugin in a folder of a repository, add #FOLDER", source)
	} else if plugin.Broken != nil {
		return plugin, "", plugin.Broken
	} else if !regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`).MatchString(plugin.Name) {
		return plugin, "", fmt.Errorf("the plugin's name, %q, cannot be a folder's", plugin.Name)
	}
	target := cfg.Home.Path("plugins", plugin.Name)
	if old, err := Find(cfg.Home, plugin.Name); err == nil {
		if !force {
			return plugin, "", fmt.Errorf("%s is installed already; --force replaces it", plugin.Name)
		} else if kept, err = Remove(cfg.Home, old); err != nil {
			return plugin, "", err
		}
		target = old.Dir
	}
	plugin.Dir, plugin.Key = target, filepath.Base(target)
	return plugin, kept, os.Rename(dir, target)
}

func fetch(ctx context.Context, cfg *config.Config, source, scratch string) (string, error) {
	if info, err := os.Stat(source); err == nil && info.IsDir() {
		full, err := filepath.Abs(source)
		if _, found := hook.ReadPlugin(full); !found { // it may be a home, or all of a disk
			return scratch, err
		}
		dir := filepath.Join(scratch, filepath.Base(full))
		return dir, os.CopyFS(dir, os.DirFS(full))
	}
	repository, ok := gitsource.Parse(source)
	if !ok {
		return "", fmt.Errorf("%s is not a folder, a git URL, or OWNER/REPO on GitHub", source)
	}
	return repository.Clone(ctx, cfg, scratch)
}

// Update pulls a plugin that is a clone.
func Update(ctx context.Context, cfg *config.Config, plugin hook.Plugin) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	if _, err := os.Stat(filepath.Join(plugin.Dir, ".git")); err != nil {
		return fmt.Errorf("%s is not a git clone; install it again with --force", plugin.Name)
	}
	return gitsource.Git(ctx, cfg, "-C", plugin.Dir, "pull", "--quiet", "--ff-only")
}

// Remove moves a plugin out of the way, since it may keep data in its folder, and returns where to.
func Remove(home config.Home, plugin hook.Plugin) (kept string, _ error) {
	kept = home.Path("plugins", ".removed", filepath.Base(plugin.Dir)+time.Now().Format("-20060102-150405.000"))
	return kept, cmp.Or(os.MkdirAll(filepath.Dir(kept), 0o700), os.Rename(plugin.Dir, kept))
}
