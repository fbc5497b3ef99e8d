package filetool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"strings"
	"sync"
	"time"

	"hermes/internal/host"
	"hermes/internal/tool"
)

const (
	defaultSearchLimit = 50
	maxSearchOffset    = 100_000
	maxSearchContext   = 20
	searchTimeout      = 60 * time.Second
	// searchBatch is how many files a worker takes at once; handing over one costs as much
	// as searching it.
	searchBatch = 32
)

type searchArgs struct {
	Pattern    string `json:"pattern"`
	Target     string `json:"target,omitempty" jsonschema:"content or files"`
	Path       string `json:"path,omitempty"`
	FileGlob   string `json:"file_glob,omitempty"`
	Limit      int    `json:"limit,omitempty"`
	Offset     int    `json:"offset,omitempty"`
	OutputMode string `json:"output_mode,omitempty" jsonschema:"content, files_only or count"`
	Context    int    `json:"context,omitempty" jsonschema:"lines around a match"`
}

type searchResult struct {
	TotalCount int            `json:"total_count"`
	Matches    []match        `json:"matches,omitempty"`
	Files      []string       `json:"files,omitempty"`
	Counts     map[string]int `json:"counts,omitempty"`
	Truncated  bool           `json:"truncated,omitempty"`
	Hint       string         `json:"hint,omitempty"`
	Warning    string         `json:"warning,omitempty"`
}

// search is one call of search_files.
type search struct {
	searchArgs
	walker  walker
	matcher *matcher // nil when only names are matched
	room    int      // bytes left for the page

	result     searchResult
	seen       int // matches or files, whichever the page is made of
	shown      int
	unreadable int
	firstError string
}

// finding is what a search learns about one path.
type finding struct {
	name    string
	count   int
	matches []match
	err     error
}

func (t toolset) search(ctx context.Context, env *tool.Env, args searchArgs) (tool.Call, error) {
	args.Limit = min(cmp.Or(args.Limit, defaultSearchLimit), t.MaxLines)
	s := search{searchArgs: args, room: t.MaxBytes, walker: walker{hidden: env.Hidden}}
	if err := s.parse(); err != nil {
		return tool.Call{}, err
	}
	paths, err := newResolver(ctx, env)
	if err != nil {
		return tool.Call{}, err
	}
	if s.walker.root, err = paths.declare(tool.Read, cmp.Or(args.Path, ".")); err != nil {
		return tool.Call{}, err
	}
	return paths.call(args.Pattern+" in "+cmp.Or(args.Path, "."), func(ctx context.Context, files host.FS) (any, error) {
		s := s
		s.walker.files = files
		return s.run(ctx)
	}), nil
}

func (s *search) parse() (err error) {
	switch s.OutputMode = cmp.Or(s.OutputMode, "content"); {
	case s.Limit < 0 || s.Offset < 0 || s.Offset > maxSearchOffset || s.Context < 0 || s.Context > maxSearchContext:
		return fmt.Errorf("limit cannot be negative, offset takes 0 to %d, and context 0 to %d", maxSearchOffset, maxSearchContext)
	case s.OutputMode != "content" && s.OutputMode != "files_only" && s.OutputMode != "count":
		return fmt.Errorf("unknown output_mode %q; use content, files_only or count", s.OutputMode)
	}
	globs := []string{s.FileGlob}
	switch s.Target {
	case "", "content":
		if s.matcher, err = newMatcher(s.Pattern); err != nil {
			return err
		}
	case "files":
		s.OutputMode = "files_only"
		if globs = append(globs, s.Pattern); !strings.ContainsAny(s.Pattern, "*?[{/") {
			globs[1] = "*" + s.Pattern + "*"
		}
	default:
		return fmt.Errorf("unknown target %q; use content or files", s.Target)
	}
	for _, glob := range globs {
		if glob, err = parseGlob(glob); err != nil {
			return err
		} else if glob != "" {
			s.walker.globs = append(s.walker.globs, glob)
		}
	}
	return nil
}

func (s *search) run(ctx context.Context) (searchResult, error) {
	root := s.walker.root
	info, err := s.walker.files.Stat(root)
	if err == nil && !info.IsDir() {
		err = host.CheckRegular(root, info)
	}
	if err != nil {
		return searchResult{}, err
	}
	limited, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	s.scan(limited, info.IsDir())
	if err := ctx.Err(); err != nil {
		return searchResult{}, err
	}

	if s.result.Truncated = s.seen > s.Offset+s.shown; s.result.Truncated {
		s.result.Hint = fmt.Sprintf("Narrow the search, or continue with offset=%d.", s.Offset+s.shown)
		if s.OutputMode != "count" {
			s.result.Hint = "Stopped early, so total_count is a lower bound. " + s.result.Hint
		}
	}
	if limited.Err() != nil {
		s.result.Truncated = true
		s.result.Hint = fmt.Sprintf("Stopped after %g s with part of the tree unsearched; give a narrower path.", searchTimeout.Seconds())
	}
	if s.unreadable > 0 {
		s.result.Warning = fmt.Sprintf("Could not search %d path(s), such as %s", s.unreadable, s.firstError)
	}
	return s.result, nil
}

type batch struct {
	findings []finding
	searched chan struct{}
}

// scan walks the tree, searches files side by side, and collects them in the walk's order.
func (s *search) scan(ctx context.Context, isDir bool) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	workers := min(max(runtime.GOMAXPROCS(0), 2), 8)
	ordered, work := make(chan batch, 2*workers), make(chan batch, 2*workers)
	running.Go(func() {
		defer close(ordered)
		defer close(work)
		var pending []finding
		flush := func() {
			b := batch{pending, make(chan struct{})}
			pending = nil
			work <- b
			ordered <- b
		}
		w := s.walker
		w.visit = func(name string, err error) bool {
			if pending = append(pending, finding{name: name, err: err}); len(pending) == searchBatch {
				flush()
			}
			return ctx.Err() == nil
		}
		if isDir {
			w.walk(ctx, w.root)
		} else if name := w.root; !w.hides(name) {
			if w.root = path.Dir(name); w.wants(name) {
				w.visit(name, nil)
			}
		}
		flush()
	})
	for range workers {
		running.Go(func() { s.work(ctx, work) })
	}
	for b := range ordered {
		<-b.searched
		for _, f := range b.findings {
			if ctx.Err() == nil && !s.collect(f) {
				cancel()
			}
		}
	}
}

func (s *search) work(ctx context.Context, work <-chan batch) {
	g := grepper{files: s.walker.files, matcher: s.matcher, context: s.Context}
	wanted := s.Offset + s.Limit
	for b := range work {
		found := 0
		for i := range b.findings {
			switch s.OutputMode {
			case "content":
				g.keep, g.stop = wanted-found, max(wanted-found, 0)+1
			case "files_only":
				g.stop = 1
			}
			switch f := &b.findings[i]; {
			case f.err != nil, ctx.Err() != nil:
			case s.matcher == nil:
				f.count = 1
			case !isLiveDatabase(f.name):
				f.count, f.matches, f.err = g.grep(ctx, f.name)
				found += f.count
			}
		}
		close(b.searched)
	}
}

// collect adds a finding to the page, and tells whether the search must go on.
func (s *search) collect(f finding) bool {
	name := display(f.name, len(f.name))
	if f.err != nil && !errors.Is(f.err, fs.ErrNotExist) {
		if s.unreadable++; s.unreadable == 1 {
			s.firstError = fmt.Sprintf("%s: %v", name, cmp.Or(errors.Unwrap(f.err), f.err))
		}
	}
	if f.count == 0 {
		return true
	}
	s.result.TotalCount += f.count
	switch s.OutputMode {
	case "count":
		if s.admit(len(name)) {
			if s.result.Counts == nil {
				s.result.Counts = map[string]int{}
			}
			s.result.Counts[name] = f.count
		}
		return true
	case "files_only":
		if s.admit(len(name)) {
			s.result.Files = append(s.result.Files, name)
		}
	default:
		for _, m := range f.matches {
			if m.Path = name; s.admit(len(name) + len(m.Content) + len(m.Context)) {
				s.result.Matches = append(s.result.Matches, m)
			}
		}
		s.seen += f.count - len(f.matches)
	}
	return s.seen <= s.Offset+s.shown
}

// admit counts one more item, and tells whether it belongs on the page.
func (s *search) admit(size int) bool {
	if s.seen++; s.seen <= s.Offset || s.shown == s.Limit {
		return false
	}
	if s.room -= size; s.room < 0 && s.shown > 0 {
		return false
	}
	s.shown++
	return true
}
