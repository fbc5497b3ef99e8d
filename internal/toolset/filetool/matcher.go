package filetool

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// matcher finds the lines that match a regular expression. Go's engine is slow, so it only
// sees the lines that hold one of the literals that every match needs.
type matcher struct {
	re       *regexp.Regexp
	literals [][]byte // none if the expression needs none
	fold     bool     // the literals are lower case, and the text must be lowered too
	literal  bool     // the expression is nothing but its literal
}

func newMatcher(pattern string) (*matcher, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%w; escape punctuation with a backslash, or set target to files to match names by glob", err)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	m := &matcher{re: re}
	for _, literal := range m.required(tree) {
		if strings.Contains(literal, "\n") {
			return nil, fmt.Errorf("the pattern %q has a newline, but lines are matched one at a time", pattern)
		}
		m.literals = append(m.literals, []byte(literal))
	}
	if m.fold {
		for _, literal := range m.literals {
			lowerASCII(literal, literal)
		}
	}
	m.literal = tree.Op == syntax.OpLiteral && !m.fold && len(m.literals) == 1 && string(m.literals[0]) == string(tree.Rune)
	return m, nil
}

// required returns strings of which every match of re contains one, or nil.
func (m *matcher) required(re *syntax.Regexp) (literals []string) {
	const maxLiterals = 16
	switch re.Op {
	case syntax.OpLiteral:
		fold := re.Flags&syntax.FoldCase != 0
		m.fold = m.fold || fold
		// The engine reads any invalid byte as RuneError; lowerASCII leaves other cases alone.
		for _, piece := range strings.FieldsFunc(string(re.Rune), func(r rune) bool {
			return r == utf8.RuneError || fold && r >= utf8.RuneSelf && unicode.SimpleFold(r) != r
		}) {
			literals = better(literals, []string{piece})
		}
	case syntax.OpCapture, syntax.OpPlus:
		return m.required(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return m.required(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			literals = better(literals, m.required(sub))
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			some := m.required(sub)
			if literals = append(literals, some...); some == nil || len(literals) > maxLiterals {
				return nil
			}
		}
	}
	return literals
}

// better returns the set whose shortest literal is longer, and so probably rarer.
func better(a, b []string) []string {
	shortest := func(set []string) int {
		if set == nil {
			return 0
		}
		return len(slices.MinFunc(set, func(x, y string) int { return len(x) - len(y) }))
	}
	if shortest(b) > shortest(a) {
		return b
	}
	return a
}

// lowerASCII lowers A to Z and keeps every offset, eight bytes at a time.
func lowerASCII(dst, src []byte) {
	const each = 0x0101010101010101
	for ; len(src) >= 8; dst, src = dst[8:], src[8:] {
		word := binary.LittleEndian.Uint64(src)
		low := word & (0x7f * each)
		upper := (low + (0x80-'A')*each) &^ (low + (0x7f-'Z')*each) &^ word & (0x80 * each)
		binary.LittleEndian.PutUint64(dst, word|upper>>2)
	}
	for i, c := range src {
		if dst[i] = c; 'A' <= c && c <= 'Z' {
			dst[i] += 'a' - 'A'
		}
	}
}

// each calls found with the bounds of each matching line of data, until it returns false.
// scratch is space that it may reuse.
func (m *matcher) each(data []byte, scratch *[]byte, found func(start, end int) bool) {
	literals, haystack := m.literals, data
	if m.fold {
		*scratch = slices.Grow((*scratch)[:0], len(data))[:len(data)]
		haystack = *scratch
		lowerASCII(haystack, data)
		// The Kelvin sign and the long s are cases of k and s.
		if bytes.Contains(data, []byte("\u212a")) || bytes.Contains(data, []byte("\u017f")) {
			literals = nil
		}
	}
	next := slices.Repeat([]int{-1}, len(literals)) // where each literal is next seen
	for start := 0; start < len(data); {
		hit := start
		if literals != nil {
			for i, literal := range literals {
				if next[i] < start {
					if next[i] = start + bytes.Index(haystack[start:], literal); next[i] < start {
						next[i] = len(data)
					}
				}
			}
			if hit = slices.Min(next); hit == len(data) {
				return
			}
			start += bytes.LastIndexByte(data[start:hit], '\n') + 1
		}
		end := lineEnd(data, hit)
		line := bytes.TrimSuffix(bytes.TrimSuffix(data[start:end], []byte("\n")), []byte("\r"))
		if (m.literal && hit+len(literals[0]) <= start+len(line) || m.re.Match(line)) && !found(start, end) {
			return
		}
		start = end
	}
}

// lineEnd returns the offset after the newline at or after at.
func lineEnd(data []byte, at int) int {
	if i := bytes.IndexByte(data[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(data)
}
