package cli

import (
	"fmt"

	"hermes/internal/config"
	"hermes/internal/ops/worktree"
	"hermes/internal/store/checkpoint"
)

// enterWorktree makes a worktree of the repository that dir is in, and has the tools start there.
func (a *app) enterWorktree(cfg *config.Config, dir *string) (leave func(), _ error) {
	if cfg.Terminal.Backend != "local" || cfg.Agent.Workdir != "" && !checkpoint.Within(config.ExpandHome(a.env, cfg.Agent.Workdir), *dir) {
		return nil, fmt.Errorf("a worktree would be in %s, but this profile's commands run elsewhere (%s %s)", *dir, cfg.HostLabel(), cfg.Agent.Workdir)
	}
	tree, err := worktree.Make(*dir, cfg.ChildEnv())
	if err != nil {
		return nil, err
	}
	*dir, cfg.Terminal.Cwd = tree.Dir, tree.Dir
	fmt.Fprintf(a.stderr, "Working in %s, on branch %s.\n", plain(tree.Root), tree.Branch)
	return func() {
		if removed, err := tree.Remove(); err != nil {
			fmt.Fprintf(a.stderr, "The worktree %s stays: %s\n", plain(tree.Root), plain(err.Error()))
		} else if !removed {
			fmt.Fprintf(a.stderr, "The work is kept in %s, on branch %s.\n", plain(tree.Root), tree.Branch)
		}
	}, nil
}
