package tui

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/rivo/uniseg"

	"hermes/internal/text/markdown"
	"hermes/internal/text/printable"
)

// span is text in one style. The text may come from anywhere: it is cleaned when measured or painted.
type span struct {
	style style
	text  string
}

// row is a line of the screen, or before wrap any run of styled text.
type row []span

// escapes matches only sequences that end, so that a stray ESC hides nothing after it.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^X][^\x07\x1b\n]*(?:\x07|\x1b\\))`)
})

// harmless drops all that would steer a terminal.
func harmless(text string) string {
	if strings.Contains(text, "\x1b") {
		text = escapes().ReplaceAllString(text, "")
	}
	return printable.Plain(text)
}

func clean(text string) string { return strings.ReplaceAll(harmless(text), "\t", "    ") }

// flat is clean for text that stays on one row.
func flat(text string) string { return strings.ReplaceAll(clean(text), "\n", " ") }

func columns(text string) int { return ansi.StringWidth(text) }

func (r row) width() (n int) {
	for _, s := range r {
		n += columns(flat(s.text))
	}
	return n
}

func (r row) plain() string {
	var text strings.Builder
	for _, s := range r {
		text.WriteString(s.text)
	}
	return text.String()
}

func spaces(n int) span { return span{text: strings.Repeat(" ", max(n, 0))} }

// clip cuts a row to width, with an ellipsis if any of it is lost.
func (r row) clip(width int) row {
	if r.width() <= width {
		return r
	}
	var kept row
	for _, s := range r {
		s.text = flat(s.text)
		if columns(s.text) >= width {
			return append(kept, span{s.style, ansi.Truncate(s.text+"  ", width, "…")})
		}
		kept, width = append(kept, s), width-columns(s.text)
	}
	return kept
}

// fill makes a row exactly as wide as width, on a background.
func (r row) fill(width int, background style) row {
	r = slices.Clone(r.clip(width))
	r = append(r, spaces(width-r.width()))
	for i := range r {
		r[i].style |= background
	}
	return r
}

// spread puts right at the right edge, and gives left what remains.
func spread(left, right row, width int) row {
	if right.width() == 0 {
		return left.clip(width)
	}
	return slices.Concat(left.fill(max(width-right.width()-1, 0), normal), row{spaces(1)}, right).clip(width)
}

// oneLine joins the lines of a text that may be long, for a row that will be clipped.
func oneLine(text string) string {
	return strings.Join(strings.Fields(clean(strings.ToValidUTF8(text[:min(len(text), 2000)], ""))), " ")
}

// wrap breaks prose into rows: at spaces, and where Unicode allows it next to a wide character.
func wrap(text row, width int) []row { return breakUp(text, width, true) }

// chop breaks text at the edge, and keeps every space.
func chop(text row, width int) []row { return breakUp(text, width, false) }

func breakUp(text row, width int, prose bool) (rows []row) {
	text, width = slices.Clone(text), max(width, 2)
	for i := range text {
		text[i].text = clean(text[i].text)
	}
	// take moves the next n bytes of the spans to a row.
	take := func(n int) (taken row) {
		for n > 0 {
			part := text[0].text[:min(n, len(text[0].text))]
			taken, n = append(taken, span{text[0].style, part}), n-len(part)
			if text[0].text = text[0].text[len(part):]; text[0].text == "" {
				text = text[1:]
			}
		}
		return taken
	}
	for i, line := range strings.Split(text.plain(), "\n") {
		take(min(i, 1))
		for first := true; first || line != ""; first = false {
			end := fit(line, width)
			next := end
			if prose && end < len(line) {
				end = lastBreak(line, end)
				next = len(line) - len(strings.TrimLeft(line[end:], " "))
				end = len(strings.TrimRight(line[:end], " "))
			}
			rows = append(rows, take(end))
			take(next - end)
			line = line[next:]
		}
	}
	return rows
}

// fit returns how many bytes of line fill width, and at least one character's.
func fit(line string, width int) (end int) {
	for end < len(line) {
		cluster, n := line[end:end+1], 1
		if line[end] >= utf8.RuneSelf || end+1 < len(line) && line[end+1] >= utf8.RuneSelf {
			cluster, n = ansi.FirstGraphemeCluster(line[end:], ansi.GraphemeWidth)
		}
		if width -= n; width < 0 && end > 0 {
			break
		}
		end += len(cluster)
	}
	return end
}

// lastBreak returns the last place up to limit where line may break, or limit. Paths and flags stay whole.
func lastBreak(line string, limit int) int {
	if line[limit] == ' ' {
		return limit
	}
	best, word := limit, strings.LastIndexByte(line[:limit], ' ')+1
	if strings.TrimSpace(line[:word]) != "" {
		best = word
	}
	rest, state := line[word:min(len(line), limit+utf8.UTFMax)], -1
	for at := word; rest != ""; {
		var segment string
		segment, rest, _, state = uniseg.FirstLineSegmentInString(rest, state)
		if at += len(segment); at > limit {
			break
		}
		before, _ := utf8.DecodeLastRuneInString(segment)
		after, _ := utf8.DecodeRuneInString(rest)
		if markdown.IsWide(before) || markdown.IsWide(after) {
			best = at
		}
	}
	return best
}

// hang puts first before the first row, and rest before the others.
func hang(rows []row, first, rest span) []row {
	hung := make([]row, len(rows))
	for i, r := range rows {
		if len(r) > 0 || strings.TrimSpace(first.text) != "" {
			hung[i] = append(row{first}, r...)
		}
		first = rest
	}
	return hung
}

func indent(rows []row, n int) []row { return hang(rows, spaces(n), spaces(n)) }

// tail returns the end of a list.
func tail[T any](list []T, n int) []T { return list[max(len(list)-max(n, 0), 0):] }

// lastBytes returns at most n bytes of text, from the start of a line if there is one.
func lastBytes(text string, n int) string {
	if len(text) <= n {
		return text
	}
	text = text[len(text)-n:]
	if _, rest, _ := strings.Cut(text, "\n"); rest != "" {
		return rest
	}
	return strings.ToValidUTF8(text, "")
}
