package filetool

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"hermes/internal/guard/secret"
)

const (
	bom       = "\uFEFF"
	sniffSize = 8 << 10
)

// isBinary judges a file by its first bytes.
func isBinary(start []byte) bool {
	return bytes.IndexByte(start[:min(len(start), sniffSize)], 0) >= 0
}

func isUTF16(start []byte) bool {
	return bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
}

// appendLine appends a line for display, without its ending and cut to limit characters. A
// byte that is not UTF-8 appears as \xNN, so that no replacement character is there to copy.
func appendLine(out, line []byte, limit int) (_ []byte, escaped bool) {
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	if len(line) <= limit && utf8.Valid(line) {
		return append(out, line...), false
	}
	for ; len(line) > 0 && limit > 0; limit-- {
		r, size := utf8.DecodeRune(line)
		if r == utf8.RuneError && size == 1 {
			const digits = "0123456789abcdef"
			out, escaped = append(out, '\\', 'x', digits[line[0]>>4], digits[line[0]&15]), true
		} else {
			out = append(out, line[:size]...)
		}
		line = line[size:]
	}
	if len(line) > 0 {
		out = append(out, secret.CutEnd...)
	}
	return out, escaped
}

// display is appendLine for one string.
func display(line string, limit int) string {
	out, _ := appendLine(nil, []byte(line), limit)
	return string(out)
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

func toLF(text string) string   { return strings.ReplaceAll(text, "\r\n", "\n") }
func toCRLF(text string) string { return strings.ReplaceAll(toLF(text), "\n", "\r\n") }
