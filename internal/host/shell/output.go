package shell

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

// Output keeps the start and the end of what is written to it.
type Output struct {
	headLimit, tailLimit int
	head, tail           []byte
	total                int64
}

// NewOutput returns an Output that keeps limit bytes: 40% from the start, 60% from the end.
func NewOutput(limit int) *Output {
	return &Output{headLimit: limit * 2 / 5, tailLimit: limit - limit*2/5}
}

func (o *Output) Write(data []byte) (int, error) {
	o.total += int64(len(data))
	room := min(len(data), o.headLimit-len(o.head))
	o.head = append(o.head, data[:room]...)
	o.tail = appendRolling(o.tail, data[room:], o.tailLimit)
	return len(data), nil
}

// String returns the output as plain text, with a note in place of what was left out.
func (o *Output) String() string {
	head, tail := o.head, last(o.tail, o.tailLimit)
	if o.total == int64(len(head)+len(tail)) {
		return Plain(string(head) + string(tail))
	}
	head, tail = trimEnd(head), trimStart(tail)
	omitted := o.total - int64(len(head)+len(tail))
	return fmt.Sprintf("%s\n[... %d bytes omitted ...]\n%s", Plain(string(head)), omitted, Plain(string(tail)))
}

// appendRolling appends data, and keeps at least the last limit bytes and at most twice that.
func appendRolling(buffer, data []byte, limit int) []byte {
	data = last(data, limit)
	if len(buffer)+len(data) > 2*limit {
		buffer = append(buffer[:0], last(buffer, limit-len(data))...)
	}
	return append(buffer, data...)
}

func last(data []byte, n int) []byte { return data[max(0, len(data)-n):] }

// lineSlack is how much a cut gives up to fall between lines, where it splits no escape
// sequence, and no secret into halves that would not be recognised and masked.
const lineSlack = 256

// trimEnd drops the broken line or character at the end of data.
func trimEnd(data []byte) []byte {
	if i := bytes.LastIndexByte(data, '\n'); i >= 0 && len(data)-i <= lineSlack {
		return data[:i]
	}
	for i := len(data) - 1; i >= max(0, len(data)-utf8.UTFMax); i-- {
		if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
			return data[:i]
		}
	}
	return data
}

// trimStart drops the broken line or character at the start of data.
func trimStart(data []byte) []byte {
	if i := bytes.IndexByte(data, '\n'); i >= 0 && i < min(lineSlack, len(data)-1) {
		return data[i+1:]
	}
	for i := 1; i < utf8.UTFMax && len(data) > 0 && !utf8.RuneStart(data[0]); i++ {
		data = data[1:]
	}
	return data
}

// escapes matches control sequences, control strings such as a window title, and short escapes.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])?`)
})

// Plain returns valid UTF-8 without terminal escapes, NUL bytes or final newlines.
func Plain(text string) string {
	if strings.Contains(text, "\x1b") {
		text = escapes().ReplaceAllLiteralString(text, "")
	}
	return strings.TrimRight(strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "\uFFFD"), "\r\n")
}
