package markup

import (
	"bytes"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"hermes/internal/surface/gateway/platform"
)

// splitter packs blocks into pieces.
type splitter struct {
	Dialect
	pieces        []platform.Piece
	markup, plain strings.Builder
	used          int // of the limit, by the longer form
}

// plainText is the dialect of Piece.Plain.
func plainText() *Dialect { return &Dialect{Quote: Prefix("> ")} }

func (s *splitter) size(p platform.Piece) int { return max(s.Measure(p.Markup), s.Measure(p.Plain)) }

func (s *splitter) room(gap string) int {
	if s.used == 0 {
		return s.Limit
	}
	return s.Limit - s.used - s.Measure(gap)
}

func (s *splitter) put(gap string, p platform.Piece) {
	if strings.TrimSpace(p.Plain) == "" { // services refuse a blank message
		return
	}
	if s.size(p) > s.room(gap) {
		s.flush()
	}
	if s.used == 0 {
		gap = ""
	}
	s.markup.WriteString(gap + p.Markup)
	s.plain.WriteString(gap + p.Plain)
	s.used += s.Measure(gap) + s.size(p)
}

func (s *splitter) flush() {
	if s.used > 0 {
		s.pieces = append(s.pieces, platform.Piece{Markup: s.markup.String(), Plain: s.plain.String()})
	}
	s.markup.Reset()
	s.plain.Reset()
	s.used = 0
}

func (s *splitter) add(b *block) {
	if b.rows != nil {
		s.addTable(b)
		return
	}
	part := func(from, to int) platform.Piece {
		return platform.Piece{Markup: s.render(b, from, to), Plain: plainText().render(b, from, to)}
	}
	if whole := part(0, len(b.text)); s.size(whole) <= s.Limit {
		s.put(b.gap, whole)
		return
	}
	if s.room(b.gap) < s.Limit/2 {
		s.flush()
	}
	for from := 0; from < len(b.text); {
		rest := b.text[from:]
		fits := func(n int) bool { return s.size(part(from, from+wholeRunes(rest, n))) <= s.room(b.gap) }
		n := wholeRunes(rest, longest(len(rest), fits))
		if n == len(rest) {
			s.put(b.gap, part(from, from+n))
			return
		}
		if better := boundary(rest, n); fits(better) {
			n = better
		}
		s.put(b.gap, part(from, from+n))
		s.flush()
		if from += n; from < len(b.text) && b.text[from] == '\n' {
			from++
		}
	}
}

// longest returns how many of n things fit, and at least one. It tries no more than twice as many.
func longest(n int, fits func(int) bool) int {
	good := 1
	for good < n && fits(min(2*good, n)) {
		good = min(2*good, n)
	}
	return good + sort.Search(min(2*good, n)-good, func(more int) bool { return !fits(good + more + 1) })
}

// wholeRunes rounds n up to the end of a rune.
func wholeRunes(text []byte, n int) int {
	for n < len(text) && !utf8.RuneStart(text[n]) {
		n++
	}
	return n
}

// boundary moves a cut back to the end of a line, or else of a word, if that keeps half of the text.
func boundary(text []byte, n int) int {
	if at := bytes.LastIndexByte(text[:n+1], '\n'); at > n/2 {
		return at
	}
	if at := bytes.LastIndexFunc(text[:n], func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("。，；！？、", r) }); at > n/2 {
		return wholeRunes(text, at+1)
	}
	return n
}

// addTable repeats the header in each piece of a native table.
func (s *splitter) addTable(b *block) {
	plain := plainText().cells(b.rows)
	if s.Table == nil || len(plain) == 1 {
		s.add(&block{gap: b.gap, verbatim: true, text: []byte(align(plain, b.right))})
		return
	}
	cells := s.cells(b.rows)
	var parts []platform.Piece
	for from := 1; from < len(cells); {
		part := func(n int) platform.Piece {
			return platform.Piece{
				Markup: s.Table(slices.Concat(cells[:1], cells[from:from+n])),
				Plain:  align(slices.Concat(plain[:1], plain[from:from+n]), b.right),
			}
		}
		n := longest(len(cells)-from, func(n int) bool { return s.size(part(n)) <= s.Limit })
		if s.size(part(n)) > s.Limit || s.size(part(0)) > s.Limit/2 {
			s.add(&block{gap: b.gap, verbatim: true, text: []byte(align(plain, b.right))})
			return
		}
		parts = append(parts, part(n))
		from += n
	}
	for _, part := range parts {
		s.put("\n\n", part)
	}
}
