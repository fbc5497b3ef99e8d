// Package private finds the files of a Hermes home that other users could open.
package private

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/guard/own"
)

// File is a file or folder with too wide a mode.
type File struct {
	Path       string
	Mode, Want fs.FileMode
	Link       bool // Mode is that of what it points to, which is not ours to change
}

// ErrNoModes is Loose's answer on Windows.
var ErrNoModes = errors.New("who may read the home is not checked on Windows")

// Loose lists the home, its credentials, its config and its databases where their modes are too wide.
// It opens no file.
func Loose(home config.Home) (files []File, err error) {
	if runtime.GOOS == "windows" {
		return nil, ErrNoModes
	}
	entries, err := os.ReadDir(home.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	consider := func(path string, link bool) {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
			file := File{Path: path, Mode: info.Mode().Perm(), Want: 0o600, Link: link}
			if info.IsDir() {
				file.Want = 0o700
			}
			files = append(files, file)
		}
	}
	for _, dir := range slices.Compact([]string{home.Root, home.Dir}) {
		consider(dir, false)
	}
	for _, entry := range entries {
		name := entry.Name()
		if slices.Contains(own.Credentials(), name) || strings.HasPrefix(name, ".env") || strings.HasPrefix(name, "config.yaml") ||
			strings.HasPrefix(filepath.Ext(name), ".db") {
			consider(home.Path(name), entry.Type()&fs.ModeSymlink != 0)
		}
	}
	return files, err
}
