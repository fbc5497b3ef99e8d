package backup

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// stage is where an archive is unpacked and checked, before any of it is used. It holds only
// plain files and folders, so nothing in it leads elsewhere.
type stage struct {
	Report
	dir string
}

func newStage(root string) (*stage, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(root, scratchPrefix)
	return &stage{dir: dir}, err
}

func (s *stage) add(name string, mode fs.FileMode, changed time.Time, content io.Reader) error {
	switch name = strings.ReplaceAll(name, `\`, "/"); {
	case !filepath.IsLocal(name):
		return fmt.Errorf("the archive holds %q, which would land outside the home, so nothing was taken from it", name)
	case mode.IsDir():
		return nil
	case !mode.IsRegular():
		s.Skipped = append(s.Skipped, fmt.Sprintf("%s: %v", name, errNotPlain))
		return nil
	}
	target := filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600|mode&0o100)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, content)
	s.Files, s.Bytes = s.Files+1, s.Bytes+size
	if err = errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("unpack %s: %w", name, err)
	}
	return os.Chtimes(target, time.Time{}, changed)
}

// home finds the folder that is one: the stage, or the only thing in it.
func (s *stage) home() (string, error) {
	entries, err := os.ReadDir(s.dir)
	candidates := []string{s.dir}
	if len(entries) == 1 {
		candidates = append(candidates, filepath.Join(s.dir, entries[0].Name()))
	}
	for _, dir := range candidates {
		for _, sign := range []string{"config.yaml", ".env", "state.db", "SOUL.md", "memories", "skills", "profiles"} {
			if _, err := os.Stat(filepath.Join(dir, sign)); err == nil {
				return dir, nil
			}
		}
	}
	return "", cmp.Or(err, errors.New("the archive holds no Hermes home: it has no config.yaml, .env or state.db"))
}
