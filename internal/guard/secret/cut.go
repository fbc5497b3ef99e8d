package secret

import "strings"

// The marks that tools leave where a limit cut their output. A tool must use one of these, or
// of the form "\n[... why ...]\n", so that what is left of a secret beside it is hidden.
const (
	CutEnd   = "... [truncated]"
	CutStart = "[truncated] ..."
)

// minFragment is the shortest piece of a secret that is worth hiding, and unlikely to be chance.
const minFragment = 4

// findFragments returns the pieces of known values that stand beside a cut.
func (m *Masker) findFragments(text string) (spans []span) {
	for _, mark := range [...]string{CutEnd, "\n[... "} {
		for at := range occurrences(text, mark) {
			if n := m.longest(func(value string, n int) bool { return strings.HasSuffix(text[:at], value[:n]) }); n > 0 {
				spans = append(spans, span{at - n, at})
			}
		}
	}
	for _, mark := range [...]string{CutStart, " ...]\n"} {
		for at := range occurrences(text, mark) {
			at += len(mark)
			if n := m.longest(func(value string, n int) bool { return strings.HasPrefix(text[at:], value[len(value)-n:]) }); n > 0 {
				spans = append(spans, span{at, at + n})
			}
		}
	}
	return spans
}

// longest returns the greatest length of a piece of any value that fits, or 0.
func (m *Masker) longest(fits func(value string, n int) bool) (length int) {
	for _, value := range m.values {
		for n := len(value) - 1; n >= minFragment && n > length; n-- {
			if fits(value, n) {
				length = n
			}
		}
	}
	return length
}
