package filetool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
	"unicode/utf8"

	"hermes/internal/guard/secret"
	"hermes/internal/host"
)

const (
	grepBuffer   = 128 << 10
	maxGrepLine  = 64 << 20
	maxGrepWidth = 500
)

type match struct {
	Path    string `json:"path"`
	Line    int    `json:"line"`
	Content string `json:"content"`
	// Context is the numbered lines around the match, itself included.
	Context string `json:"context,omitempty"`
}

// grepper searches files one at a time, reusing its buffers.
type grepper struct {
	files   host.FS
	matcher *matcher
	context int
	keep    int // how many matches to keep from a file
	stop    int // stop at this many matches; 0 to count all
	buffer  []byte
	scratch []byte
}

// grep counts the matching lines of a file, streaming it through the buffer.
func (g *grepper) grep(ctx context.Context, name string) (count int, matches []match, err error) {
	file, err := g.files.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return 0, nil, err
	}
	defer file.Close()
	if isSystemTree(name) {
		defer time.AfterFunc(idleTimeout, func() { file.Close() }).Stop()
	}
	if g.buffer == nil {
		g.buffer = make([]byte, grepBuffer)
	}
	// data[:done] is searched already, and stays as context. number is the line at data[done].
	data, done, number := g.buffer[:0], 0, 1
	for first := true; ; first = false {
		n, err := io.ReadFull(cancellable{ctx, file}, data[len(data):cap(data)])
		atEnd := err == io.EOF || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !atEnd {
			return count, matches, err
		}
		if data = data[:len(data)+n]; first && isBinary(data) {
			return 0, nil, nil
		} else if first && bytes.HasPrefix(data, []byte(bom)) {
			data = append(data[:0], data[len(bom):]...)
		}
		end := len(data)
		if !atEnd { // leave the unfinished line, and the context that its neighbours need
			end = max(done, linesBack(data, bytes.LastIndexByte(data, '\n')+1, g.context))
		}
		counted, stopped := done, false
		g.matcher.each(data[done:end], &g.scratch, func(from, to int) bool {
			if count++; count <= g.keep {
				number += bytes.Count(data[counted:done+from], []byte("\n"))
				counted = done + from
				matches = append(matches, g.describe(name, data, done+from, done+to, number))
			}
			stopped = count == g.stop
			return !stopped
		})
		if atEnd || stopped {
			return count, matches, nil
		}
		number += bytes.Count(data[counted:end], []byte("\n"))
		drop := linesBack(data, end, g.context)
		data, done = append(data[:0], data[drop:]...), end-drop
		if len(data) > cap(data)/2 {
			if len(data) >= maxGrepLine {
				return count, matches, fmt.Errorf("it has a line over %d MiB long", maxGrepLine>>20)
			}
			data = append(make([]byte, 0, 2*cap(data)), data...)
		}
	}
}

// linesBack returns the start of the line n lines above the one that starts at at.
func linesBack(data []byte, at, n int) int {
	for ; n > 0 && at > 0; n-- {
		at = bytes.LastIndexByte(data[:at-1], '\n') + 1
	}
	return at
}

func (g *grepper) describe(name string, data []byte, start, end, number int) match {
	line := data[start:end]
	var content []byte
	if len(line) > maxGrepWidth { // show the part that matched
		if at := g.matcher.re.FindIndex(bytes.TrimRight(line, "\r\n")); at != nil && at[1] > maxGrepWidth {
			from := max(0, at[0]-maxGrepWidth/5)
			for from > 0 && from < at[0] && !utf8.RuneStart(line[from]) {
				from++
			}
			if line = line[from:]; from > 0 {
				content = append(content, secret.CutStart...)
			}
		}
	}
	content, _ = appendLine(content, line, maxGrepWidth)
	m := match{Path: name, Line: number, Content: string(content)}
	if g.context > 0 {
		from := linesBack(data, start, g.context)
		number -= bytes.Count(data[from:start], []byte("\n"))
		var around []byte
		for ; from < len(data) && number <= m.Line+g.context; number++ {
			to := lineEnd(data, from)
			around, _ = appendLine(fmt.Appendf(around, "\n%d|", number), data[from:to], maxGrepWidth)
			from = to
		}
		m.Context = string(around[1:])
	}
	return m
}
