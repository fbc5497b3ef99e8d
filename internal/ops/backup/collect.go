// Package backup writes a home or a profile to an archive, and reads one back.
package backup

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hermes/internal/atomicfile"
	"hermes/internal/config"
	"hermes/internal/store/statedb"
)

// Report is what went into an archive or came out of one.
type Report struct {
	Files    int
	Bytes    int64
	Skipped  []string // each with its reason
	Unlinked []string // links that a restore has put a copy in place of, each with its target
	Damaged  []string // databases that went in as they are
}

// put adds a file to an archive.
type put func(name string, info fs.FileInfo, size int64, content io.Reader) error

// collector walks a home.
type collector struct {
	Report
	put     put
	wanted  func(name string) bool // from the root of the archive, for files and folders alike
	rewrite func(name, file string) (other string, _ error)
	scratch string
	beside  string // the archive's folder, until scratch has moved there
	output  fs.FileInfo
}

// inProfile is a name from its own profile's home.
func inProfile(name string) string {
	if parts := strings.SplitN(name, "/", 3); parts[0] == "profiles" {
		return strings.Join(parts[min(2, len(parts)):], "")
	}
	return name
}

func top(name string) string {
	first, _, _ := strings.Cut(inProfile(name), "/")
	return first
}

// theTools reports whether tools, and so members, write under a name. No link there is followed.
func theTools(name string) bool {
	return slices.Contains([]string{"workspace", "sandboxes", "home", "kanban", "mcp-servers"}, top(name))
}

// worthKeeping leaves out programs, what can be made again, other backups, and the marks of running processes.
func worthKeeping(name string) bool {
	base := path.Base(name)
	switch {
	case slices.Contains([]string{"hermes-agent", "node", "bin", "cache", "checkpoints", "backups", "state-snapshots", "gateway.pid", "gateway_state.json", "processes.json"}, top(name)),
		name == "auth/dashboard", // a restore must not let in again who was signed out
		slices.Contains([]string{"__pycache__", "node_modules", ".venv"}, base), strings.HasPrefix(base, scratchPrefix),
		slices.ContainsFunc(statedb.Journals(), func(ending string) bool { return strings.HasSuffix(base, ".db"+ending) }):
		return false
	}
	return theTools(name) || top(name) == "skills" || top(name) == "plugins" || !strings.HasSuffix(base, ".lock") && !strings.HasSuffix(base, ".locks") && !strings.HasSuffix(base, ".pid")
}

// scratchPrefix starts the folders that are worked in. They are in the home, since /tmp may be small, and a rename must not cross file systems.
const scratchPrefix = ".backup-"

// write makes an archive of dir. It appears at target only when it is whole.
func (c *collector) write(dir, target string, open func(io.Writer) (put, func() error)) (err error) {
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("there is nothing to save: %w", err)
	} else if _, err := os.Lstat(target); err == nil {
		return fmt.Errorf("%s exists already; name another file with -o", target)
	}
	file, err := atomicfile.Create(target, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Cleanup()) }()
	c.beside = filepath.Dir(target)
	if c.scratch, err = os.MkdirTemp(dir, scratchPrefix); err != nil {
		if err := c.moveScratch(); err != nil {
			return err
		}
	}
	defer func() { _ = os.RemoveAll(c.scratch) }()
	if c.output, err = file.Stat(); err != nil {
		return err
	}
	var finish func() error
	c.put, finish = open(file)
	if err := cmp.Or(c.walk(dir, "", nil), finish()); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// moveScratch works beside the archive from now on: a home that is full or read-only is worth saving too.
func (c *collector) moveScratch() (err error) {
	_ = os.RemoveAll(c.scratch)
	c.scratch, err = os.MkdirTemp(c.beside, scratchPrefix)
	c.beside = ""
	return err
}

func (c *collector) snapshot(file string) (string, error) {
	snapshot := filepath.Join(c.scratch, "snapshot.db")
	err := statedb.Snapshot(file, snapshot)
	if !statedb.NoRoom(err) || c.beside == "" {
		return snapshot, err
	} else if err := c.moveScratch(); err != nil {
		return "", err
	}
	return c.snapshot(file)
}

func (c *collector) skip(name string, why error) error {
	if theTools(name) || errors.Is(why, fs.ErrNotExist) || errors.Is(why, errNotPlain) {
		c.Skipped = append(c.Skipped, fmt.Sprintf("%s: %v", name, why))
		return nil
	}
	return why
}

var errNotPlain = errors.New("it is not a plain file or folder")

func (c *collector) walk(file, name string, ancestors []fs.FileInfo) error {
	stat := os.Stat
	if theTools(name) && inProfile(name) != top(name) {
		stat = os.Lstat
	}
	info, err := stat(file)
	switch {
	case err != nil:
		return c.skip(name, err)
	case os.SameFile(info, c.output) || slices.ContainsFunc(ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, info) }):
		return nil
	case info.Mode().IsRegular():
		return c.add(file, name, info)
	case !info.IsDir():
		return c.skip(name, errNotPlain)
	}
	entries, err := os.ReadDir(file)
	if err != nil {
		return c.skip(name, err)
	}
	for _, entry := range entries {
		if inner := path.Join(name, entry.Name()); worthKeeping(inner) && c.wanted(inner) {
			if err := c.walk(filepath.Join(file, entry.Name()), inner, append(ancestors, info)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collector) add(file, name string, info fs.FileInfo) (err error) {
	if path.Ext(name) == ".db" {
		snapshot, err := c.snapshot(file)
		defer os.Remove(snapshot)
		switch ours := inProfile(name) == "state.db" || inProfile(name) == "kanban.db"; {
		case err == nil:
			file = snapshot
		case ours && statedb.Unreadable(err) && c.rewrite == nil: // it must not cost the other profiles their backup
			c.Damaged = append(c.Damaged, name)
		case ours || !statedb.NotADatabase(err):
			return c.skip(name, err)
		}
	}
	if c.rewrite != nil {
		if file, err = c.rewrite(name, file); err != nil {
			return c.skip(name, err)
		}
	}
	content, err := os.Open(file)
	if err != nil {
		return c.skip(name, err)
	}
	defer content.Close()
	opened, err := content.Stat()
	if err != nil {
		return err
	} else if theTools(name) && !strings.HasPrefix(file, c.scratch) && !os.SameFile(opened, info) {
		return c.skip(name, errors.New("it was replaced just now"))
	}
	c.Files, c.Bytes = c.Files+1, c.Bytes+opened.Size()
	return c.put(name, info, opened.Size(), io.LimitReader(content, opened.Size()))
}

// essential picks what a quick backup holds, and the folders on the way there.
func essential(name string) bool {
	inner := inProfile(name)
	return inner == "" || slices.ContainsFunc(append(config.Essentials(), "state.db", "kanban.db"), func(wanted string) bool {
		return strings.HasPrefix(inner+"/", wanted+"/") || strings.HasPrefix(wanted, inner+"/")
	})
}
