package filetool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"hermes/internal/host"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

// maxDiff bounds the diff in a result, which mostly repeats what the model just wrote.
const maxDiff = 8000

type patchArgs struct {
	Mode       string  `json:"mode,omitempty" jsonschema:"replace or patch"`
	Path       string  `json:"path,omitempty"`
	OldString  string  `json:"old_string,omitempty"`
	NewString  *string `json:"new_string,omitempty"`
	ReplaceAll bool    `json:"replace_all,omitempty"`
	Patch      string  `json:"patch,omitempty"`
}

type patchResult struct {
	Success       bool     `json:"success"`
	Diff          string   `json:"diff,omitempty"`
	FilesModified []string `json:"files_modified,omitempty"`
	FilesCreated  []string `json:"files_created,omitempty"`
	FilesDeleted  []string `json:"files_deleted,omitempty"`
	changes       `json:"-"`
}

// A plan adds one file's changes to a changeset.
type plan func(*changeset) error

func (t toolset) patch(ctx context.Context, env *tool.Env, args patchArgs) (tool.Call, error) {
	paths, err := newResolver(ctx, env)
	if err != nil {
		return tool.Call{}, err
	}
	var plans []plan
	summary := args.Path
	switch {
	case args.Patch != "" && args.OldString != "":
		err = errors.New("give either patch or old_string, not both")
	case args.Mode == "patch", args.Mode == "" && args.Patch != "":
		plans, summary, err = planV4A(paths, args.Patch)
	case args.Mode == "replace", args.Mode == "":
		plans, err = planReplace(paths, args)
	default:
		err = fmt.Errorf("unknown mode %q; use replace or patch", args.Mode)
	}
	if err != nil {
		return tool.Call{}, err
	}
	return paths.call(summary, func(ctx context.Context, files host.FS) (any, error) {
		changes := newChangeset(files)
		for _, plan := range plans {
			if err := errors.Join(plan(changes), ctx.Err()); err != nil {
				return nil, fmt.Errorf("nothing was changed: %w", err)
			}
		}
		if len(changes.steps) == 0 {
			return nil, errors.New("the patch changes nothing")
		}
		if err := changes.commit(); err != nil {
			return nil, err
		}
		return t.describe(changes.steps), nil
	}), nil
}

func planReplace(paths *resolver, args patchArgs) ([]plan, error) {
	if args.Path == "" || args.OldString == "" || args.NewString == nil {
		return nil, errors.New("mode replace needs path, old_string and new_string; to create a file, use write_file")
	}
	name, err := paths.declare(tool.Write, args.Path)
	return []plan{func(c *changeset) error {
		return c.update(name, func(raw string) (string, error) {
			d, err := newDocument(raw)
			if err != nil {
				return "", err
			}
			return d.replace(args.OldString, *args.NewString, args.ReplaceAll)
		})
	}}, err
}

func planV4A(paths *resolver, patch string) (plans []plan, summary string, err error) {
	operations, err := parseV4A(patch)
	if err != nil {
		return nil, "", err
	}
	var names []string
	for _, op := range operations {
		plan, err := planOperation(paths, op)
		if err != nil {
			return nil, "", err
		}
		plans, names = append(plans, plan), append(names, op.path)
	}
	return plans, strings.Join(names, ", "), nil
}

func planOperation(paths *resolver, op operation) (plan, error) {
	var written, removed, moveTo string
	var err error
	declare := func(kind tool.EffectKind, name string) (resolved string) {
		if err == nil {
			resolved, err = paths.declare(kind, name)
		}
		return resolved
	}
	if op.action != remove {
		written = declare(tool.Write, op.path)
	}
	if op.action == remove || op.moveTo != "" {
		removed = declare(tool.Delete, op.path)
	}
	if op.moveTo != "" {
		if moveTo = declare(tool.Write, op.moveTo); err == nil && written != removed {
			err = fmt.Errorf("%s is a symlink, which may point elsewhere once moved; use mv in the terminal", op.path)
		}
	}
	return func(c *changeset) (err error) {
		switch {
		case op.action == add && len(op.hunks) == 0:
			err = c.add(written, "")
		case op.action == add:
			err = c.add(written, op.hunks[0].side('+'))
		case len(op.hunks) > 0:
			err = c.update(written, func(raw string) (string, error) { return applyHunks(raw, op.hunks) })
		}
		if err == nil && removed != "" {
			err = c.remove(removed, moveTo)
		}
		return err
	}, err
}

func (t toolset) describe(steps []step) patchResult {
	result := patchResult{Success: true}
	var diff []byte
	for _, s := range steps {
		if s.action != remove {
			result.changes = append(result.changes, turn.FileChange{Path: s.path, Before: s.before, After: s.after})
		}
		switch s.action {
		case add:
			result.FilesCreated = append(result.FilesCreated, s.path)
		case remove:
			if result.FilesDeleted = append(result.FilesDeleted, s.path); s.moveTo != "" {
				result.FilesCreated = append(result.FilesCreated, s.moveTo)
			}
		case update:
			if !slices.Contains(result.FilesModified, s.path) {
				result.FilesModified = append(result.FilesModified, s.path)
			}
			for line := range strings.Lines(udiff.Unified(s.path, s.path, s.before, s.after)) {
				if len(diff) > maxDiff {
					break
				}
				diff, _ = appendLine(diff, []byte(line), t.MaxLineLength)
				diff = append(diff, '\n')
			}
		}
	}
	if result.Diff = string(diff); len(diff) > maxDiff {
		result.Diff += "[the rest of the diff is omitted]"
	}
	return result
}
