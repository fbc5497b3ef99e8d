package filetool

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"hermes/internal/host"
)

// walker visits the regular files of a tree in order of name. It follows no symlink, so every
// path that it gives is as resolved as its root.
type walker struct {
	files  host.FS
	hidden func(string) bool
	globs  []string // a file must match them all
	root   string
	// visit gets a file, or a directory and why it cannot be read. False ends the walk.
	visit func(name string, err error) bool
}

func (w *walker) walk(ctx context.Context, dir string) bool {
	entries, err := w.files.ReadDir(dir)
	if err != nil && !w.visit(dir, err) {
		return false
	}
	dir = strings.TrimSuffix(dir, "/")
	for _, entry := range entries {
		name, more := dir+"/"+entry.Name(), true
		switch {
		case ctx.Err() != nil:
			return false
		case entry.IsDir():
			if entry.Name() != ".git" && name != "/proc" && name != "/sys" && name != "/dev" && !w.hides(name) {
				more = w.walk(ctx, name)
			}
		case entry.Type().IsRegular() && w.wants(name):
			more = w.visit(name, nil)
		}
		if !more {
			return false
		}
	}
	return true
}

func (w *walker) hides(name string) bool { return w.hidden != nil && w.hidden(name) }

func (w *walker) wants(name string) bool {
	for _, glob := range w.globs {
		glob, negated := strings.CutPrefix(glob, "!")
		subject := path.Base(name)
		if path.IsAbs(glob) {
			subject = name
		} else if strings.Contains(glob, "/") {
			subject = strings.TrimPrefix(name[len(w.root):], "/")
		}
		if doublestar.MatchUnvalidated(glob, subject) == negated {
			return false
		}
	}
	return !w.hides(name)
}

// parseGlob checks a glob. One with a slash is matched against the path below the root, and
// any other against the file's name.
func parseGlob(glob string) (string, error) {
	if !doublestar.ValidatePattern(glob) {
		return "", fmt.Errorf("%q is not a glob like *.go, *.{yml,yaml} or src/**/*.py", glob)
	}
	return strings.TrimPrefix(glob, "./"), nil
}

func isSystemTree(name string) bool {
	return strings.HasPrefix(name, "/proc/") || strings.HasPrefix(name, "/sys/")
}
