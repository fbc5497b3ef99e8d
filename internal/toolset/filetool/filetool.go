// Package filetool is the file toolset: reading, writing, patching and searching, on
// whichever host the shell runs.
package filetool

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"path"
	"strings"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/tool"
)

var (
	//go:embed read_file.md
	readDescription string
	//go:embed write_file.md
	writeDescription string
	//go:embed patch.md
	patchDescription string
	//go:embed search_files.md
	searchDescription string
)

type toolset struct {
	config.ToolOutput
	readMaxChars int
}

// Tools returns read_file, write_file, patch and search_files.
func Tools(settings config.Settings) []tool.Tool {
	t := toolset{settings.ToolOutput, settings.FileReadMaxChars}
	return []tool.Tool{
		tool.New("file", "read_file", readDescription, t.read),
		tool.New("file", "write_file", writeDescription, write),
		tool.New("file", "patch", patchDescription, t.patch),
		tool.New("file", "search_files", searchDescription, t.search),
	}
}

// resolver turns the paths of one call into its effects.
type resolver struct {
	host    host.Host
	files   host.FS
	facts   host.Facts
	dir     string
	effects []tool.Effect
	follows []string // the paths that must still hold no symlink when the call runs
}

func newResolver(ctx context.Context, env *tool.Env) (r *resolver, err error) {
	r = &resolver{host: env.Shell.Host(), dir: env.Shell.Dir()}
	if r.facts, err = r.host.Facts(ctx); err != nil {
		return nil, err
	}
	r.files, err = r.host.Files(ctx)
	return r, err
}

// declare resolves name and records an effect on it. A Delete is of a symlink itself, and
// any other effect is on what it points to.
func (r *resolver) declare(kind tool.EffectKind, name string) (string, error) {
	if strings.TrimSpace(name) == "" {
		return "", errors.New("the path is empty")
	}
	parent, base := host.Join(r.facts, r.dir, name), ""
	if kind == tool.Delete {
		parent, base = path.Split(parent)
	}
	parent, err := r.files.Resolve(parent)
	if err != nil {
		return "", err
	}
	resolved := path.Join(parent, base)
	if limited, ok := r.files.(host.Permitter); ok { // before anyone is asked to approve it
		if err := limited.Permit(resolved, kind != tool.Read); err != nil {
			return "", err
		}
	}
	if isLiveDatabase(name) || isLiveDatabase(resolved) {
		return "", tool.Blocked{Rule: "live-database", Reason: resolved + " may be a live database, which opening as a file can damage; use sqlite3 in the terminal"}
	}
	if kind != tool.Read && strings.HasSuffix(name, "/") {
		return "", fmt.Errorf("%s names a directory, not a file", name)
	}
	r.effects, r.follows = append(r.effects, tool.Effect{Kind: kind, Target: resolved}), append(r.follows, parent)
	return resolved, nil
}

// call makes the Call. Time passes before it runs, perhaps waiting for an approval, so it
// first checks that each path still leads where its effect says.
func (r *resolver) call(summary string, run func(context.Context, host.FS) (any, error)) tool.Call {
	return tool.Call{Summary: summary, Effects: r.effects, Run: func(ctx context.Context) (any, error) {
		files, err := r.host.Files(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range r.follows {
			if now, err := files.Resolve(name); err != nil {
				return nil, err
			} else if now != name {
				return nil, fmt.Errorf("nothing was done: %s became a link to %s after this call was checked", name, now)
			}
		}
		return run(ctx, files)
	}}
}

// isLiveDatabase knows our SQLite files by name. Closing any descriptor of one would drop
// the locks that this process holds on it.
func isLiveDatabase(name string) bool {
	base, suffix, found := strings.Cut(strings.ToLower(path.Base(name)), ".db")
	return found && (base == "state" || base == "kanban" || base == "response_store") &&
		(suffix == "" || suffix == "-wal" || suffix == "-shm" || suffix == "-journal")
}
