// Package disk tells what a profile's stores take up.
package disk

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hermes/internal/config"
)

// patience is how long one store is walked.
const patience = 300 * time.Millisecond

// Use is the size of one store.
type Use struct {
	Store   string
	Bytes   int64
	AtLeast bool // it has too many files to count quickly
}

func (u Use) String() string {
	if u.AtLeast {
		return u.Store + " over " + Size(u.Bytes)
	}
	return u.Store + " " + Size(u.Bytes)
}

// Size spells a number of bytes.
func Size(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%d KB", (bytes+1023)>>10)
}

// Uses lists a home's folders and databases that hold anything, the largest first.
func Uses(home config.Home) (uses []Use) {
	entries, _ := os.ReadDir(home.Dir) // a new user has no home
	for _, entry := range entries {
		use, path := Use{Store: entry.Name()}, home.Path(entry.Name())
		info, err := os.Stat(path)
		switch {
		case err != nil || use.Store == "profiles":
		case info.IsDir():
			use.walk(path)
		case strings.HasSuffix(use.Store, ".db"):
			use.Bytes = info.Size()
			if log, err := os.Stat(path + "-wal"); err == nil {
				use.Bytes += log.Size()
			}
		}
		if use.Bytes > 0 {
			uses = append(uses, use)
		}
	}
	slices.SortStableFunc(uses, func(a, b Use) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return uses
}

func (u *Use) walk(dir string) {
	began := time.Now()
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || time.Since(began) > patience {
			if u.AtLeast = true; err == nil {
				return fs.SkipAll
			}
		} else if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			u.Bytes += info.Size()
		}
		return nil
	})
}
