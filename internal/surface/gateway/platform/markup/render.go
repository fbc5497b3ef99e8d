package markup

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"hermes/internal/text/markdown"
)

// maxColumn bounds the padding of a table. A longer cell pushes the rest of its own row along.
const maxColumn = 40

// part is some text within one line.
type part struct {
	look
	text string
}

func apply(f func(string) string, text string) string {
	if f == nil {
		return text
	}
	return f(text)
}

// render gives the markup of b.text[from:to].
func (d *Dialect) render(b *block, from, to int) string {
	if b.verbatim {
		if d.CodeBlock == nil {
			return string(b.text[from:to])
		}
		return d.CodeBlock(b.language, string(b.text[from:to]))
	}
	var out strings.Builder
	var line []part
	next, _ := slices.BinarySearchFunc(b.spans, from+1, func(s span, at int) int { return cmp.Compare(s.end, at) })
	for ; from < to; next++ {
		s := b.spans[next]
		if b.heading > 0 && d.Heading == nil {
			s.style |= bold
		}
		for text := range strings.Lines(string(b.text[from:min(s.end, to)])) {
			text, ends := strings.CutSuffix(text, "\n")
			if line = append(line, part{s.look, text}); ends {
				out.WriteString(d.line(line))
				out.WriteByte('\n')
				line = line[:0]
			}
		}
		from = s.end
	}
	out.WriteString(d.line(line))
	markup := out.String()
	if b.heading > 0 && d.Heading != nil {
		markup = d.Heading(b.heading, markup)
	}
	if b.quoted {
		markup = apply(d.Quote, markup)
	}
	return markup
}

// joinRuns renders each run of parts that have the same key.
func joinRuns[K comparable](parts []part, key func(part) K, render func([]part) string) string {
	var out strings.Builder
	for len(parts) > 0 {
		n := 1
		for n < len(parts) && key(parts[n]) == key(parts[0]) {
			n++
		}
		if n == len(parts) && out.Len() == 0 {
			return render(parts)
		}
		out.WriteString(render(parts[:n]))
		parts = parts[n:]
	}
	return out.String()
}

func (d *Dialect) line(parts []part) string {
	if len(parts) == 1 && parts[0].look == (look{}) {
		return d.text(parts[0].text)
	}
	return joinRuns(parts, func(p part) string { return p.url }, func(run []part) string {
		label, url := d.styled(run, bold), run[0].url
		switch {
		case url == "":
			return label
		case d.Link != nil:
			return inside(label, func(label string) string { return d.Link(label, url) })
		case len(run) == 1 && run[0].text == url:
			return label
		}
		return label + d.text(" ("+url+")")
	})
}

// styled renders parts that are alike in the styles before s.
func (d *Dialect) styled(parts []part, s style) string {
	return joinRuns(parts, func(p part) style { return p.style & s }, func(run []part) string {
		has := run[0].style&s != 0
		if s < code {
			markup := d.styled(run, s<<1)
			if has {
				return inside(markup, d.wrapper(s))
			}
			return markup
		}
		var joined strings.Builder
		for _, p := range run {
			joined.WriteString(p.text)
		}
		text := joined.String()
		switch {
		case has && d.Code != nil && strings.TrimSpace(text) != "":
			return d.Code(text)
		case run[0].url != "":
			return apply(d.Escape, text)
		}
		return d.text(text)
	})
}

func (d *Dialect) wrapper(s style) func(string) string {
	switch s {
	case bold:
		return d.Bold
	case italic:
		return d.Italic
	}
	return d.Strike
}

// inside wraps markup, leaving out the spaces at its ends, where most formats take no mark.
func inside(markup string, wrap func(string) string) string {
	core := strings.TrimSpace(markup)
	if core == "" {
		return markup
	}
	before, after, _ := strings.Cut(markup, core)
	return before + apply(wrap, core) + after
}

// text escapes all but the web addresses, which escaping would break.
func (d *Dialect) text(text string) string {
	if d.URL == nil {
		return apply(d.Escape, text)
	}
	var out strings.Builder
	done := 0
	for at := 0; ; at++ {
		found := strings.Index(text[at:], "http")
		if found < 0 {
			return out.String() + apply(d.Escape, text[done:])
		}
		if at += found; webAddress(text[at:]) {
			end := at + markdown.AddressLength(text[at:])
			out.WriteString(apply(d.Escape, text[done:at]) + d.URL(text[at:end]))
			done, at = end, end-1
		}
	}
}

func (d *Dialect) cells(rows [][]*block) [][]string {
	cells := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			cells[i] = append(cells[i], strings.ReplaceAll(d.render(cell, 0, len(cell.text)), "\n", " "))
		}
	}
	return cells
}

// align lays a table out for a fixed-width font.
func align(rows [][]string, right []bool) string {
	widths := make([]int, len(right))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = min(max(widths[i], columns(cell)), maxColumn)
		}
	}
	rule := make([]string, len(widths))
	for i, n := range widths {
		rule[i] = strings.Repeat("-", n)
	}
	var lines []string
	for _, row := range slices.Concat(rows[:1], [][]string{rule}, rows[1:]) {
		padded := make([]string, len(row))
		for i, cell := range row {
			padding := strings.Repeat(" ", max(0, widths[i]-columns(cell)))
			if padded[i] = cell + padding; right[i] {
				padded[i] = padding + cell
			}
		}
		lines = append(lines, strings.TrimRight(strings.Join(padded, "  "), " "))
	}
	return strings.Join(lines, "\n")
}

func columns(text string) (n int) {
	for _, r := range text {
		switch {
		case r > unicode.MaxASCII && unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case markdown.IsWide(r):
			n += 2
		default:
			n++
		}
	}
	return n
}
