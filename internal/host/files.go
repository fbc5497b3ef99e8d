package host

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// Errors of Open and ReadFile.
var (
	ErrNotRegular = errors.New("not a regular file")
	ErrTooLarge   = errors.New("too large")
)

// ErrPathLimit matches the error of a Permitter that refuses a path.
var ErrPathLimit = errors.New("path outside allowed_paths")

// Abs returns name as a clean absolute path: ~ is the host's home, and a relative name
// starts at dir.
func Abs(facts Facts, dir, name string) string {
	return path.Clean(Join(facts, dir, name))
}

// Join is Abs without the cleaning, for FS.Resolve: after a symlink, only the host knows
// where ".." leads.
func Join(facts Facts, dir, name string) string {
	first, _, _ := strings.Cut(name, "/")
	switch {
	case facts.Windows():
		return joinWindows(facts.Home, dir, name)
	case path.IsAbs(name):
		return name
	case facts.Home != "" && (first == "~" || first == "~"+facts.User):
		return facts.Home + name[len(first):]
	}
	return dir + "/" + name
}

// IsDir reports whether path is a folder that can be seen.
func IsDir(files FS, path string) bool {
	info, err := files.Stat(path)
	return err == nil && info.IsDir()
}

// Open opens a regular file for reading. Anything else is refused unopened, since opening a
// device or a FIFO can block or have an effect.
func Open(files FS, path string) (File, fs.FileInfo, error) {
	info, err := files.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	if err := CheckRegular(path, info); err != nil {
		return nil, nil, err
	}
	file, err := files.OpenFile(path, os.O_RDONLY, 0)
	return file, info, err
}

// CheckRegular returns an ErrNotRegular that says what path is instead.
func CheckRegular(path string, info fs.FileInfo) error {
	kind := "device"
	switch mode := info.Mode(); {
	case mode.IsRegular():
		return nil
	case mode.IsDir():
		kind = "directory"
	case mode&fs.ModeNamedPipe != 0:
		kind = "named pipe"
	case mode&fs.ModeSocket != 0:
		kind = "socket"
	}
	return fmt.Errorf("%s is a %s, %w", path, kind, ErrNotRegular)
}

// ReadFile returns a whole regular file, or ErrTooLarge if it holds more than limit bytes.
func ReadFile(files FS, path string, limit int64) ([]byte, error) {
	file, info, err := Open(files, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() <= limit {
		// The size is only a hint: files grow, and those in /proc report none.
		data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
		if _, err := data.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
			return nil, err
		}
		if int64(data.Len()) <= limit {
			return data.Bytes(), nil
		}
	}
	return nil, fmt.Errorf("%s is %w: the limit is %d bytes", path, ErrTooLarge, limit)
}
