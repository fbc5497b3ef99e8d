package skills

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"

	"hermes/internal/atomicfile"
)

// frontCache spares each new session the parsing of every SKILL.md, which for the seventy that
// upstream installs took longer than the rest of a run. A nil one remembers nothing.
type frontCache struct {
	path       string
	old, fresh map[string]cachedFront // by folder
	changed    bool
}

type cachedFront struct {
	Size, Modified int64
	Front          Front
}

func openFrontCache(path string) *frontCache {
	c := &frontCache{path: path, fresh: map[string]cachedFront{}}
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &c.old) != nil {
		c.old = nil // it is made anew
	}
	return c
}

// front returns what parse would, for the skill in dir whose SKILL.md is as info says.
func (c *frontCache) front(dir string, info fs.FileInfo, parse func() (Front, error)) (_ Front, err error) {
	if c == nil || info == nil {
		return parse()
	}
	entry, found := c.old[dir]
	if !found || entry.Size != info.Size() || entry.Modified != info.ModTime().UnixNano() {
		entry = cachedFront{Size: info.Size(), Modified: info.ModTime().UnixNano()}
		if entry.Front, err = parse(); err != nil {
			return entry.Front, err
		}
		c.changed = true
	}
	c.fresh[dir] = entry
	return entry.Front, nil
}

// save may fail without harm.
func (c *frontCache) save() {
	if c.changed || len(c.fresh) != len(c.old) {
		data, _ := json.Marshal(c.fresh)
		_ = os.MkdirAll(filepath.Dir(c.path), 0o700)
		_ = atomicfile.Write(c.path, data, 0o600)
	}
}
