package logs

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"hermes/internal/config"
)

const (
	pollInterval = 100 * time.Millisecond
	chunkBytes   = 64 << 10
)

// List describes the profile's log files, by name.
func List(home config.Home) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(home.Path("logs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !info.IsDir() && strings.Contains(info.Name(), ".log") {
			files = append(files, info)
		}
	}
	return files, nil
}

// Reader reads one log, across its rotated files.
type Reader struct {
	path   string
	filter Filter
	newest *part // where Follow goes on
	offset int64
	hiding bool // the record that Follow is in did not pass
}

// part is one open file of a log, as it was when opened.
type part struct {
	*os.File
	info fs.FileInfo
}

// NewReader reads the log called name, such as "agent". The log need not exist yet.
func NewReader(home config.Home, name string, filter Filter) *Reader {
	return &Reader{path: path(home, name), filter: filter}
}

// Close releases the file that Tail left open for Follow.
func (r *Reader) Close() {
	if r.newest != nil {
		closeParts([]part{*r.newest})
	}
}

func closeParts(parts []part) {
	for _, p := range parts {
		_ = p.Close() // only read
	}
}

// openParts opens the log's files, newest first, while no writer can rotate them.
func openParts(path string) ([]part, error) {
	for {
		parts, steady, err := tryOpenParts(path)
		if err == nil && steady {
			return parts, nil
		}
		if closeParts(parts); err != nil {
			return nil, err
		}
	}
}

func tryOpenParts(path string) (parts []part, steady bool, err error) {
	var current fs.FileInfo
	for n := 0; ; n++ {
		file, err := openMovable(generation(path, n), os.O_RDONLY)
		if errors.Is(err, fs.ErrNotExist) && n == 0 {
			continue
		} else if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return parts, false, err
		}
		if n == 0 {
			lock(file, shared)
			defer unlock(file)
		}
		info, err := file.Stat()
		if parts = append(parts, part{file, info}); err != nil {
			return parts, false, err
		}
		if n == 0 {
			current = info
		}
	}
	now, err := os.Stat(path)
	return parts, err != nil && current == nil || os.SameFile(now, current), nil
}

// Tail returns the last limit lines that pass the filter, oldest first.
func (r *Reader) Tail(limit int) ([]string, error) {
	parts, err := openParts(r.path)
	if err != nil || len(parts) == 0 {
		return nil, err
	}
	r.Close()
	r.newest, r.offset = &parts[0], parts[0].info.Size()
	defer closeParts(parts[1:])
	var lines []string // newest first
	settled := 0       // those after this many wait for the first line of their record
	for _, p := range parts {
		err := eachLineBackward(p, func(line string) bool {
			starts, passes := r.filter.judge(line)
			if (passes || !starts) && len(lines) < limit && r.filter.matches(line) {
				lines = append(lines, strings.Clone(line))
			}
			if starts && !passes {
				lines = lines[:settled]
			}
			if starts || r.filter.level == nil && r.filter.since == "" {
				settled = len(lines)
			}
			return settled < limit
		})
		if err != nil {
			return nil, err
		}
		if settled >= limit {
			break
		}
	}
	slices.Reverse(lines)
	return lines, nil
}

// eachLineBackward reads from the end, so that a tail costs the same for any size of log.
func eachLineBackward(p part, visit func(line string) bool) error {
	text := "" // read, and not yet visited
	for end := p.info.Size(); end > 0; {
		chunk := make([]byte, min(end, int64(max(chunkBytes, len(text)))))
		end -= int64(len(chunk))
		if _, err := p.ReadAt(chunk, end); err != nil {
			return err
		}
		for text = string(chunk) + text; text != ""; {
			at := strings.LastIndexByte(text, '\n')
			if at < 0 && end > 0 {
				break
			}
			if line := strings.TrimSuffix(text[at+1:], "\r"); line != "" && !visit(line) {
				return nil
			}
			text = text[:max(at, 0)]
		}
	}
	return nil
}

// Follow hands emit each line that passes the filter after those of Tail, until ctx ends.
func (r *Reader) Follow(ctx context.Context, emit func(line string) error) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		if err := r.catchUp(emit); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// catchUp finishes the file in hand, then reads each file that has replaced it since.
func (r *Reader) catchUp(emit func(string) error) error {
	parts, err := openParts(r.path)
	if err != nil {
		return err
	}
	if r.newest != nil {
		at := slices.IndexFunc(parts, func(p part) bool { return os.SameFile(p.info, r.newest.info) })
		if at < 0 { // it was deleted, and only what was written after it is new
			at = slices.IndexFunc(parts, func(p part) bool { return p.info.ModTime().Before(r.newest.info.ModTime()) })
		}
		if at >= 0 {
			closeParts(parts[at:])
			parts = parts[:at]
		}
		err = r.drain(emit)
	}
	for _, p := range slices.Backward(parts) {
		r.Close()
		if r.newest, r.offset = &p, 0; err == nil {
			err = r.drain(emit)
		}
	}
	return err
}

func (r *Reader) drain(emit func(string) error) error {
	info, err := r.newest.Stat()
	if err != nil {
		return err
	}
	r.newest.info = info
	if info.Size() < r.offset { // logrotate's copytruncate
		r.offset = 0
	}
	lines := bufio.NewReader(io.NewSectionReader(r.newest, r.offset, info.Size()-r.offset))
	for {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) { // a line without its end is read again later
			return nil
		} else if err != nil {
			return err
		}
		r.offset += int64(len(line))
		line = strings.TrimRight(line, "\r\n")
		if starts, passes := r.filter.judge(line); starts {
			r.hiding = !passes
		}
		if line != "" && !r.hiding && r.filter.matches(line) {
			if err := emit(line); err != nil {
				return err
			}
		}
	}
}
