package tui

import (
	"fmt"
	"strings"
	"time"
)

// canvas is all that decides how an entry looks.
type canvas struct {
	words
	theme     theme
	width     int
	tools     string // display.tool_progress
	reasoning bool   // unfolded
	lexicon   *lexicon
}

// entry is a part of the transcript. It can be drawn again, at any width.
type entry interface{ draw(canvas) []row }

// item is an entry in its place.
type item struct {
	entry
	joined bool // no blank line goes before it

	drawnOn canvas
	drawn   []string
}

func (it *item) lines(c canvas) []string {
	if it.drawnOn != c {
		it.drawnOn, it.drawn = c, c.theme.paintAll(it.rows(c))
	}
	return it.drawn
}

func (it *item) rows(c canvas) []row {
	rows := it.draw(c)
	if len(rows) > 0 && !it.joined {
		rows = append([]row{nil}, rows...)
	}
	return rows
}

// said is what the user sent.
type said struct {
	text   string
	images int
}

const longMessage = 12 // rows

func (s said) draw(c canvas) []row {
	text := row{{bold, strings.TrimSpace(s.text)}}
	if s.images > 0 {
		text = append(text, span{muted, "  " + c.say("[pictures: %d]", s.images)})
	}
	rows := hang(c.first(wrap(text, c.width-2), longMessage), span{bold | accent, "❯ "}, spaces(2))
	return c.theme.shade(rows, c.width, onUser)
}

// first keeps n rows and says how many are left out, unless everything is to be shown.
func (c canvas) first(rows []row, n int) []row {
	if c.tools == "verbose" || len(rows) <= n+1 {
		return rows
	}
	return append(rows[:n:n], c.more(len(rows)-n))
}

func (c canvas) more(n int) row {
	return row{{muted, c.say("… %d more lines (ctrl+o)", n)}}.clip(c.width - 4)
}

// thought is a model's reasoning.
type thought struct {
	text string
	took time.Duration // 0 if unknown
}

func (t thought) draw(c canvas) []row {
	title := c.say("Thought")
	if t.took >= time.Second {
		title = c.say("Thought for %s", elapsed(t.took))
	}
	if !c.reasoning {
		return []row{row{{muted, "▸ " + title + " · "}, {muted | italic, oneLine(t.text)}}.clip(c.width)}
	}
	return append([]row{{{muted, "▾ " + title}}}, indent(wrap(row{{muted | italic, strings.TrimSpace(t.text)}}, c.width-2), 2)...)
}

// note is a word from Hermes itself.
type note struct {
	style      style
	mark, text string
}

func notice(text string) note  { return note{caution, "! ", text} }
func remark(text string) note  { return note{muted, "· ", text} }
func failure(text string) note { return note{bad, "✗ ", text} }

func (n note) draw(c canvas) []row {
	return hang(wrap(row{{n.style, n.text}}, c.width-2), span{n.style | bold, n.mark}, spaces(2))
}

// output is a command's reply, whose lines are laid out already.
type output string

func (o output) draw(c canvas) (rows []row) {
	isDiff := strings.HasPrefix(string(o), "diff ")
	for line := range strings.SplitSeq(strings.Trim(string(o), "\n"), "\n") {
		if isDiff {
			rows = append(rows, chop(row{{diffStyle(line), line}}, c.width-2)...)
		} else {
			rows = append(rows, wrap(row{{normal, line}}, c.width-2)...)
		}
	}
	return indent(rows, 2)
}

// glossary is names, and what each means.
type glossary [][2]string

func (g glossary) draw(c canvas) (rows []row) {
	const column = 14
	for _, pair := range g {
		name := span{literal, fmt.Sprintf("%-*s ", column-1, pair[0])}
		rows = append(rows, hang(wrap(row{{normal, pair[1]}}, c.width-2-max(column, columns(name.text))), name, spaces(column))...)
	}
	return indent(rows, 2)
}

// banner opens a session.
type banner struct{ profile, model, host string }

func (b banner) draw(c canvas) []row {
	return []row{
		row{{bold | accent, "◆ Hermes"}, {muted, "  " + b.profile + " · " + b.model}}.clip(c.width),
		row{spaces(2), {muted, c.say("Commands run on") + " "}, {bold, b.host}}.clip(c.width),
	}
}

type yoloBanner struct{}

func (yoloBanner) draw(c canvas) []row {
	rows := indent(wrap(row{{bold, "⚠ YOLO  "}, {normal, c.say("Risky actions run without asking. /yolo switches this off.")}}, c.width-2), 1)
	for i := range rows {
		rows[i] = rows[i].fill(c.width, onAlarm)
	}
	return rows
}

func elapsed(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}
