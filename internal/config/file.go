package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hermes/internal/atomicfile"
)

const maxFileBytes = 4 << 20

// MaxRecordsBytes bounds the JSON files that commands add to: jobs, routes and people.
const MaxRecordsBytes = 64 << 20

// textFile is a small file that people edit by hand.
type textFile struct {
	path string
	text string // UTF-8 with \n line ends
	crlf bool
}

// ReadText reads a small file of the home as people save it. One that does not exist is empty.
func ReadText(path string) (string, error) {
	file, err := readText(path)
	return file.text, err
}

// ReadRecords reads a JSON file that commands add to, without the space around it. One that is blank or does not exist is empty.
func ReadRecords(path string) ([]byte, error) {
	data, err := readSaved(path, MaxRecordsBytes)
	return bytes.TrimSpace(data), err
}

// readSaved reads a file of the home, decoded as its byte order mark says. One that does not exist is empty.
func readSaved(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		// A checkout that moved must not turn the user's limits into defaults.
		if target, err := os.Readlink(path); err == nil {
			return nil, fmt.Errorf("%s links to %s, which does not exist; restore it or remove the link", path, target)
		}
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MB; shorten it", path, limit>>20)
	}
	return data, err
}

func readText(path string) (textFile, error) {
	file := textFile{path: path}
	data, err := readSaved(path, maxFileBytes)
	if err != nil {
		return file, err
	}
	text := string(data)
	file.crlf = strings.Contains(text, "\r\n")
	file.text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	for i, line := range strings.Split(file.text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return file, Finding{Where: atLine(path, i+1), Text: "this is not UTF-8 text; save the file as UTF-8"}
		}
	}
	return file, nil
}

// save replaces the file in one step, through a symbolic link if it is one. A new file
// is private; an old one keeps its mode and owner unless private is set.
func (f textFile) save(private bool) error {
	data := []byte(f.text)
	if f.crlf {
		data = []byte(strings.ReplaceAll(f.text, "\n", "\r\n"))
	}
	path, mode := f.path, fs.FileMode(0o600)
	old, err := os.Stat(path)
	if err == nil {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		if !private {
			mode = old.Mode().Perm()
		}
	}
	pending, err := atomicfile.Create(path, mode)
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if old != nil {
		atomicfile.KeepOwner(pending, old)
	}
	if _, err := pending.Write(data); err != nil {
		return err
	}
	err = pending.CloseAtomicallyReplace()
	if errors.Is(err, syscall.EBUSY) { // a file mounted into a container cannot be replaced
		return os.WriteFile(path, data, mode)
	}
	return err
}

func atLine(path string, line int) string { return fmt.Sprintf("%s:%d", path, line) }

// Touch makes sure that one of the profile's files exists, privately, before an editor
// would create it for all to read.
func (h Home) Touch(path string) error {
	if err := os.MkdirAll(h.Dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}
