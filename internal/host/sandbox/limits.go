// Package sandbox holds a host's tools to lists of paths: commands by the kernel, and the
// file tools by their resolved paths. docs/path-limits.md states what that covers.
//
// A conversation's first command re-executes this program as a launcher, which confines itself
// and stays as the keeper. The keeper starts every command after that, since the kernel lets
// confined processes signal each other only if they descend from the same confined process.
package sandbox

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"hermes/internal/host"
)

// Limits is what one conversation's tools may reach. Paths are absolute or start with ~, and
// are resolved on the host.
type Limits struct {
	Terminal, File, Code Scope
	// Writes, if any, further limits where the file tools write.
	Writes []Entry

	Homes        []string // Hermes homes, which stay closed
	Private      string   // a folder for the commands' own HOME and TMPDIR
	Accounts     bool     // commands may read the lists of users and groups
	KeepEnv      []string // variables that commands get besides the allowlist
	Guest        bool     // commands are a stranger's: they open no socket, and change nothing about others' files
	NoNamespaces bool     // as on a kernel that gives none
	MaxABI       int      // use no newer Landlock than this, as an older kernel would; 0 for the newest
}

// Scope is what one tool may reach. With nothing in Allowed, it has no limit.
type Scope struct {
	Tool     string  `json:"tool"` // as in tools.NAME.allowed_paths
	Allowed  []Entry `json:"allowed"`
	ReadOnly []Entry `json:"read_only"`
}

// Entry is a folder or file, and the setting that names it.
type Entry struct {
	Path    string `json:"path"`
	Setting string `json:"setting"`
}

// Limited tells whether the tool has a limit.
func (s Scope) Limited() bool { return len(s.Allowed) > 0 }

func (s Scope) readable() []Entry { return slices.Concat(s.Allowed, s.ReadOnly) }

func (s Scope) readOnlySetting() string { return "tools." + s.Tool + ".read_only_paths" }

// within tells whether name is dir or lies below it. Both are clean.
func within(dir, name string) bool {
	rest, found := strings.CutPrefix(name, dir)
	return found && (rest == "" || rest[0] == '/' || dir == "/")
}

// holder returns the outermost entry that holds name.
func holder(entries []Entry, name string) (outermost Entry, found bool) {
	for _, entry := range entries {
		if within(entry.Path, name) && (!found || len(entry.Path) < len(outermost.Path)) {
			outermost, found = entry, true
		}
	}
	return outermost, found
}

func holds(entries []Entry, name string) bool {
	_, found := holder(entries, name)
	return found
}

func pathsOf(entries []Entry) string {
	var paths []string
	for _, entry := range entries {
		paths = append(paths, entry.Path)
	}
	return strings.Join(paths, ", ")
}

// describe lists entries, each run of them after its setting.
func describe(entries []Entry) string {
	var text, setting string
	for _, entry := range entries {
		if entry.Setting != setting {
			text, setting = text+"; "+entry.Setting+": "+entry.Path, entry.Setting
		} else {
			text += ", " + entry.Path
		}
	}
	return strings.TrimPrefix(text, "; ")
}

// resolved is Limits as one machine sees them, with no symlink in any path.
type resolved struct {
	Limits
	writable []Entry  // what any tool can change
	closed   []string // the homes, their key files, and the links that lead to those
}

func resolve(limits Limits, files host.FS, home string) (*resolved, error) {
	r := &resolved{Limits: limits}
	expand := func(name string) string { return host.Join(host.Facts{Home: home}, home, name) }
	var err error
	links := map[Entry][]string{}
	follow := func(entries []Entry) (followed []Entry) {
		for _, entry := range entries {
			target, through, traceErr := files.Trace(expand(entry.Path))
			if traceErr != nil {
				err = fmt.Errorf("%s: %w", entry.Setting, traceErr)
			}
			entry.Path = target
			if links[entry] = append(links[entry], through...); !slices.Contains(followed, entry) {
				followed = append(followed, entry)
			}
		}
		return followed
	}
	scopes := []*Scope{&r.Terminal, &r.File, &r.Code}
	for _, scope := range scopes {
		scope.Allowed, scope.ReadOnly = follow(scope.Allowed), follow(scope.ReadOnly)
		r.writable = append(r.writable, scope.Allowed...)
	}
	if r.Writes = follow(r.Writes); err != nil {
		return nil, err
	}
	if r.Terminal.Limited() {
		if r.Private, err = files.Resolve(expand(r.Private)); err != nil {
			return nil, err
		}
		r.writable = append(r.writable, Entry{Path: r.Private})
	}
	r.Homes = nil
	for _, dir := range limits.Homes {
		r.closeHome(files, expand(dir))
	}
	for _, scope := range scopes {
		if err := r.check(*scope, links, files); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// closeHome closes a home and its profiles, wherever symlinks have put their parts.
func (r *resolved) closeHome(files host.FS, root string) {
	dirs := []string{root}
	profiles, _ := files.ReadDir(root + "/profiles") // most homes have none
	for _, profile := range profiles {
		dirs = append(dirs, root+"/profiles/"+profile.Name())
	}
	for _, dir := range dirs {
		for _, name := range []string{"", "/config.yaml", "/.env", "/auth.json", "/state.db"} {
			target, links, err := files.Trace(dir + name)
			if err != nil {
				target = path.Clean(dir + name)
			}
			if r.closed = append(append(r.closed, target), links...); name == "" {
				r.Homes = append(r.Homes, target)
			}
		}
	}
}

// The folders of a home that hold its state, and those that hold what it runs or obeys.
const (
	stateFolders = `auth backups checkpoints cron home hooks kanban logs mcp-tokens memories pairing pending platforms
		profiles sandboxes secrets sessions state-snapshots whatsapp`
	codeFolders = "bin hermes-agent mcp-servers node plugins scripts skills"
)

func (r *resolved) check(scope Scope, links map[Entry][]string, files host.FS) error {
	for i, entry := range scope.readable() {
		writable := i < len(scope.Allowed)
		for _, link := range links[entry] {
			// Or a command could point the link anywhere, for the next sandbox to open.
			if slices.ContainsFunc(r.writable, func(w Entry) bool { return within(w.Path, link) && !within(w.Path, entry.Path) }) {
				return fmt.Errorf("%s reaches %s through the link %s, which the tools can change; if you mean that place, name it directly",
					entry.Setting, entry.Path, link)
			}
		}
		if i := slices.IndexFunc(r.closed, func(closed string) bool { return within(entry.Path, closed) }); i >= 0 {
			return fmt.Errorf("%s would open %s, which holds the Hermes home or a part of it (%s); use a narrower folder, such as a project's",
				entry.Setting, entry.Path, r.closed[i])
		}
		if r.isState(entry.Path, writable, files) {
			return fmt.Errorf("%s would open %s, which is Hermes's own state; use the home's workspace folder, or one outside the home",
				entry.Setting, entry.Path)
		}
		if entry.Path == "/proc" || entry.Path == "/dev" {
			return fmt.Errorf("%s would open %s, and so memory or disks that hold the Hermes home; name the files that you need in it",
				entry.Setting, entry.Path)
		}
		if outer, found := holder(scope.Allowed, entry.Path); found && !writable && entry.Setting == scope.readOnlySetting() {
			return fmt.Errorf("%s cannot make %s read-only, because %s allows all of %s; list the writable folders beside it instead",
				entry.Setting, entry.Path, outer.Setting, outer.Path)
		}
	}
	return nil
}

// isState tells a home's own files and folders from those that people work in.
func (r *resolved) isState(name string, writable bool, files host.FS) bool {
	var home string
	for _, dir := range r.Homes {
		if within(dir, name) && len(dir) > len(home) {
			home = dir
		}
	}
	if home == "" {
		return false
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(name[len(home):], "/"), "/")
	if slices.Contains(strings.Fields(stateFolders), first) || writable && slices.Contains(strings.Fields(codeFolders), first) {
		return true
	}
	info, err := files.Stat(path.Join(home, first))
	return err == nil && !info.IsDir() || err != nil && strings.Contains(first, ".")
}
