// Package memory keeps the short notes that go into the prompt of every session: MEMORY.md,
// the agent's own, and USER.md, about the person it talks to.
package memory

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gofrs/flock"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hermes/internal/atomicfile"
	"hermes/internal/guard/inject"
)

const separator = "\n§\n"

const maxFileBytes = 4 << 20

// File is one file of notes.
type File struct {
	Path  string
	Limit int // in characters, of the entries joined
}

// Size is the length of entries as the limit counts it.
func Size(entries []string) int { return utf8.RuneCountInString(strings.Join(entries, separator)) }

// Read returns the entries. A file that is missing has none.
func (f File) Read() (entries []string, err error) {
	if info, err := os.Stat(f.Path); err == nil && info.Size() > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MB; shorten it", f.Path, maxFileBytes>>20)
	}
	data, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		data, _, err = transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; it must be UTF-8 text", f.Path, err)
	}
	return parse(string(data)), nil
}

func parse(text string) (entries []string) {
	var entry strings.Builder
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) + "\n§") {
		if strings.TrimSpace(line) != "§" {
			entry.WriteString(line)
			continue
		}
		if text := strings.TrimSpace(entry.String()); text != "" {
			entries = append(entries, text)
		}
		entry.Reset()
	}
	return entries
}

// ErrFull says that a change was refused because it would pass the limit.
var ErrFull = errors.New("memory is full")

// Edit replaces the one entry that holds old with content. With no old it adds content, and with
// no content it removes the entry. It returns the entries as they then stand, also on ErrFull.
func (f File) Edit(old, content string) ([]string, error) {
	if hit, found := inject.Scan(content); found {
		return nil, fmt.Errorf("not saved, as it would be read as an order in every later session: %s", hit.Reason)
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(f.Path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	before, err := f.Read()
	if err != nil {
		return nil, err
	}
	start, end := len(before), len(before)
	if old != "" {
		if start, err = find(before, old); err != nil {
			return before, err
		}
		end = start + 1
	}
	after := slices.Delete(slices.Clone(before), start, end)
	after = slices.Insert(after, start, slices.DeleteFunc(parse(content), func(entry string) bool { return slices.Contains(after, entry) })...)
	// A file that someone made too long by hand must still be able to shrink.
	if size := Size(after); size > f.Limit && size > Size(before) {
		return before, fmt.Errorf("%w: this would make %d characters, over the limit of %d", ErrFull, size, f.Limit)
	}
	target := f.Path
	if linked, err := filepath.EvalSymlinks(f.Path); err == nil {
		target = linked
	}
	return after, atomicfile.Write(target, []byte(strings.Join(after, separator)), 0o600)
}

func find(entries []string, part string) (int, error) {
	if i := slices.Index(entries, part); i >= 0 {
		return i, nil
	}
	holds := func(entry string) bool { return strings.Contains(entry, part) }
	i := slices.IndexFunc(entries, holds)
	if i < 0 {
		return 0, fmt.Errorf("no entry holds %q", part)
	}
	if slices.ContainsFunc(entries[i+1:], func(entry string) bool { return holds(entry) && entry != entries[i] }) {
		return 0, fmt.Errorf("several entries hold %q; quote more of the one you mean", part)
	}
	return i, nil
}

// Prompt returns the entries for a system prompt: within the limit, and each one scanned, since
// people and other programs edit the file too.
func (f File) Prompt(notice func(string)) string {
	entries, err := f.Read()
	if err != nil {
		notice("left out of the prompt: " + err.Error())
	}
	var shown []string
	for i, entry := range entries {
		if Size(append(shown, entry)) > f.Limit {
			notice(fmt.Sprintf("%s is over its limit of %d characters, so its last %d entries were left out of the prompt", f.Path, f.Limit, len(entries)-i))
			break
		}
		if hit, found := inject.Scan(entry); found {
			notice(fmt.Sprintf("entry %d of %s was left out of the prompt: %s", i+1, f.Path, hit.Reason))
			entry = fmt.Sprintf("[BLOCKED: entry %d of %s]", i+1, filepath.Base(f.Path))
		}
		shown = append(shown, entry)
	}
	return strings.Join(shown, separator)
}
