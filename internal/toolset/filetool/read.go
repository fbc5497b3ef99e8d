package filetool

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"hermes/internal/host"
	"hermes/internal/tool"
)

const (
	defaultReadLines = 500
	// maxScan is how far a read goes only to find the end of a line, or to count lines.
	maxScan = 16 << 20
	// idleTimeout ends a read of a file that looks regular and is a stream, like /proc/kmsg.
	idleTimeout = 2 * time.Second
)

type readArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" jsonschema:"first line, from 1"`
	Limit  int    `json:"limit,omitempty" jsonschema:"lines; default 500"`
}

type readResult struct {
	Content      string   `json:"content,omitempty"`
	TotalLines   int      `json:"total_lines,omitempty"`
	FileSize     int64    `json:"file_size,omitempty"`
	Truncated    bool     `json:"truncated,omitempty"`
	IsBinary     bool     `json:"is_binary,omitempty"`
	IsImage      bool     `json:"is_image,omitempty"`
	Hint         string   `json:"hint,omitempty"`
	Error        string   `json:"error,omitempty"`
	SimilarFiles []string `json:"similar_files,omitempty"`
}

// Failure implements tool.Failer.
func (r readResult) Failure() string { return r.Error }

func (r *readResult) hint(format string, args ...any) {
	r.Hint = strings.TrimSpace(r.Hint + " " + fmt.Sprintf(format, args...))
}

func (t toolset) read(ctx context.Context, env *tool.Env, args readArgs) (tool.Call, error) {
	if args.Offset < 0 || args.Limit < 0 {
		return tool.Call{}, errors.New("offset and limit cannot be negative; for the end of a file, use tail in the terminal")
	}
	paths, err := newResolver(ctx, env)
	if err != nil {
		return tool.Call{}, err
	}
	name, err := paths.declare(tool.Read, args.Path)
	if err != nil {
		return tool.Call{}, err
	}
	return paths.call(args.Path, func(ctx context.Context, files host.FS) (any, error) {
		file, info, err := host.Open(files, name)
		if errors.Is(err, fs.ErrNotExist) {
			return readResult{Error: name + " does not exist", SimilarFiles: similarFiles(files, name, env.Hidden)}, nil
		}
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if info.Size() == 0 {
			defer time.AfterFunc(idleTimeout, func() { file.Close() }).Stop()
		}
		result, err := t.readLines(cancellable{ctx, file}, max(args.Offset, 1), min(cmp.Or(args.Limit, defaultReadLines), t.MaxLines))
		if errors.Is(err, fs.ErrClosed) {
			err = fmt.Errorf("%s is a stream that does not end; use the terminal, with a timeout", name)
		}
		if result.FileSize = info.Size(); result.IsBinary {
			result.IsImage = slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".ico"}, strings.ToLower(path.Ext(name)))
		}
		return result, err
	}), nil
}

// cancellable is a reader that fails once its context has ended.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(data []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(data)
}

func (t toolset) readLines(file io.Reader, first, count int) (result readResult, err error) {
	// A full buffer holds more than can be shown of any line.
	in := bufio.NewReaderSize(file, max(16<<10, (t.MaxLineLength+2)*utf8.UTFMax))
	start, err := in.Peek(sniffSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return result, err
	case len(start) == 0:
		return readResult{Hint: "The file is empty."}, nil
	case isUTF16(start):
		return readResult{IsBinary: true, Hint: "This is UTF-16; read it with iconv in the terminal."}, nil
	case isBinary(start):
		return readResult{IsBinary: true, Hint: "This is not text; inspect it with a program in the terminal."}, nil
	case bytes.HasPrefix(start, []byte(bom)):
		_, _ = in.Discard(len(bom))
	}

	passed, err := skipLines(in, first-1)
	content := make([]byte, 0, in.Buffered()+in.Buffered()/4)
	chars, escaped := 0, false
	for shown := 0; err == nil && shown < count; shown++ {
		var line []byte
		if line, err = in.ReadSlice('\n'); len(line) == 0 {
			break
		}
		before := len(content)
		content = append(strconv.AppendInt(content, int64(passed+1), 10), '|')
		var bad bool
		content, bad = appendLine(content, line, t.MaxLineLength)
		content, escaped = append(content, '\n'), escaped || bad
		for scanned := 0; errors.Is(err, bufio.ErrBufferFull) && scanned < maxScan; scanned += len(line) {
			line, err = in.ReadSlice('\n')
		}
		passed++
		if chars += utf8.RuneCount(content[before:]); chars > t.readMaxChars && shown > 0 {
			content, count = content[:before], shown
		}
	}
	result.Content = string(bytes.TrimSuffix(content, []byte("\n")))
	if escaped {
		result.hint(`The file is not UTF-8: other bytes appear as \xNN. Read it with iconv in the terminal.`)
	}
	if errors.Is(err, bufio.ErrBufferFull) {
		result.Truncated = true
		result.hint("Line %d is over %d MiB long, so reading stopped there.", passed, maxScan>>20)
		return result, nil
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return result, err
	}

	rest := &io.LimitedReader{R: in, N: maxScan}
	var counter lineCounter
	if _, err := io.CopyBuffer(&counter, rest, make([]byte, min(in.Size(), in.Buffered()+4<<10))); err != nil {
		return result, err
	}
	total := passed + counter.lines()
	if rest.N > 0 {
		result.TotalLines = total
	}
	switch {
	case first > total:
		result.hint("The offset is past the end: the file has %d lines.", total)
	case total-first >= count:
		result.Truncated = true
		result.hint("Continue with offset=%d.", first+count)
	}
	return result, nil
}

// skipLines passes up to n lines, and returns how many there were.
func skipLines(in *bufio.Reader, n int) (passed int, err error) {
	for midLine := false; passed < n; {
		line, err := in.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			midLine = true
			continue
		}
		if len(line) > 0 || midLine {
			passed++
		}
		if midLine = false; err != nil {
			return passed, err
		}
	}
	return passed, nil
}

type lineCounter struct {
	newlines int
	midLine  bool
}

func (c *lineCounter) Write(data []byte) (int, error) {
	c.newlines += bytes.Count(data, []byte("\n"))
	c.midLine = !bytes.HasSuffix(data, []byte("\n"))
	return len(data), nil
}

func (c *lineCounter) lines() int {
	if c.midLine {
		return c.newlines + 1
	}
	return c.newlines
}

// similarFiles lists a few neighbours of a missing file that may be the one meant.
func similarFiles(files host.FS, name string, hidden func(string) bool) (similar []string) {
	stem := func(base string) string {
		return strings.ToLower(cmp.Or(strings.TrimSuffix(base, path.Ext(base)), base))
	}
	dir, wanted := path.Dir(name), stem(path.Base(name))
	entries, _ := files.ReadDir(dir)
	for _, entry := range entries {
		other, found := stem(entry.Name()), path.Join(dir, entry.Name())
		alike := strings.Contains(other, wanted) || len(other) > 2 && strings.Contains(wanted, other)
		if alike && len(similar) < 5 && (hidden == nil || !hidden(found)) {
			similar = append(similar, found)
		}
	}
	return similar
}
