package tui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"hermes/internal/turn"
)

const (
	cardOutput  = 4  // lines of output on a compact card
	cardDiff    = 20 // rows of a file's diff on one
	cardSummary = 3
	keptOutput  = 64 << 10 // bytes of what came while it ran
)

// card is a tool call.
type card struct {
	id, name, host, summary string
	live                    []byte // the end of its output so far
	started                 time.Time
	spinner                 string // blank once it has ended

	output, failure string
	took            time.Duration
	diffs           []fileDiff
	plan            []step
}

type step struct{ Content, Status string }

// toolResult is what a card shows of a result.
type toolResult struct {
	Output, Error, Diff string
	Answer              string `json:"user_response"`
	ExitCode            int    `json:"exit_code"`
	Todos               []step
}

// parseResult allows for the hints that follow a stored result, and for one that is no JSON.
func parseResult(text string) (result toolResult) {
	_ = json.NewDecoder(strings.NewReader(text)).Decode(&result)
	return result
}

func (k *card) hear(text string) {
	if k.live = append(k.live, text...); len(k.live) > 2*keptOutput {
		k.live = []byte(lastBytes(string(k.live), keptOutput))
	}
}

func (k *card) end(event *turn.ToolEvent) {
	result := parseResult(event.Result)
	k.output, k.plan, k.failure = cmp.Or(result.Output, result.Answer, string(k.live)), result.Todos, event.Failure
	k.took, k.spinner, k.live = time.Duration(event.Millis)*time.Millisecond, "", nil
	for _, change := range event.Changes {
		k.diffs = append(k.diffs, diffOf(change))
	}
}

// bare reports whether the card is one line, so that a run of them needs no gaps.
func (k *card) bare() bool {
	return k.output == "" && len(k.live) == 0 && k.failure == "" && k.diffs == nil && k.plan == nil
}

func (k *card) draw(c canvas) []row {
	mark, took := span{good | bold, "✓ "}, ""
	switch {
	case k.spinner != "":
		mark = span{accent, k.spinner + " "}
	case k.failure != "":
		mark = span{bad | bold, "✗ "}
	case c.tools == "off":
		return nil
	}
	if k.took > 0 {
		took = elapsed(k.took)
	}
	title := row{mark, {bold, k.name}, spaces(1)}
	if k.host != "" {
		title = append(title, span{caution | bold, "[" + k.host + "] "})
	}
	rows, room := k.heading(c, title, c.width-8), c.width-4
	if took != "" {
		rows[0] = append(rows[0], span{muted, "  " + took})
	}
	var body []row
	if c.tools != "new" && c.tools != "off" {
		body = slices.Concat(k.outputRows(c, room), k.planRows(room))
		for _, diff := range k.diffs {
			body = append(body, c.first(diff.rows(c.theme, room, len(k.diffs) > 1), cardDiff)...)
		}
	}
	if k.failure != "" {
		body = append(body, c.first(wrap(row{{bad, k.failure}}, room), cardOutput)...)
	}
	bar := span{muted, "  │ "}
	return append(rows, hang(body, bar, bar)...)
}

func (k *card) heading(c canvas, title row, width int) []row {
	title = title.clip(width / 2)
	summary, room := strings.TrimSpace(k.summary), width-title.width()
	if k.spinner != "" {
		summary = oneLine(summary)
	}
	h := c.lexicon.highlighter(map[string]string{"terminal": "sh", "execute_code": "python"}[k.name])
	var rows []row
	for line := range strings.SplitSeq(summary, "\n") {
		rows = append(rows, wrap(h.line(line), room)...)
	}
	rows = c.first(rows, cardSummary)
	return append([]row{slices.Concat(title, rows[0]).clip(width)}, indent(rows[1:], title.width())...)
}

func (k *card) outputRows(c canvas, width int) (rows []row) {
	text := strings.Trim(cmp.Or(k.output, string(tail(k.live, liveBytes))), "\n")
	if text == "" {
		return nil
	}
	if c.tools == "verbose" {
		return chop(row{{muted, text}}, width)
	}
	lines := strings.Split(text, "\n")
	if len(lines) > cardOutput+1 {
		if k.spinner == "" {
			rows = append(rows, c.more(len(lines)-cardOutput))
		}
		lines = tail(lines, cardOutput)
	}
	for _, line := range lines {
		rows = append(rows, row{{muted, line}}.clip(width))
	}
	return rows
}

func (k *card) planRows(width int) (rows []row) {
	for _, s := range k.plan {
		mark, look := span{muted, "○ "}, normal
		switch s.Status {
		case "completed":
			mark, look = span{good, "✓ "}, muted
		case "in_progress":
			mark, look = span{accent, "● "}, bold
		case "cancelled":
			look = muted | struck
		}
		rows = append(rows, row{mark, {look, oneLine(s.Content)}}.clip(width))
	}
	return rows
}

type fileDiff struct {
	path  string
	hunks []*udiff.Hunk
}

func diffOf(change turn.FileChange) fileDiff {
	diff, _ := udiff.ToUnifiedDiff("", "", change.Before, udiff.Lines(change.Before, change.After), 2) // the edits are its own
	return fileDiff{change.Path, diff.Hunks}
}

func (d fileDiff) rows(t theme, width int, named bool) (rows []row) {
	if named {
		rows = append(rows, row{{bold, d.path}}.clip(width))
	}
	for i, hunk := range d.hunks {
		if i > 0 {
			rows = append(rows, row{{muted, "   ⋮"}})
		}
		before, after, widest := hunk.FromLine, hunk.ToLine, 0
		for _, line := range hunk.Lines {
			widest = max(widest, columns(clean(line.Content)))
		}
		for _, line := range hunk.Lines {
			n, sign, look := after, " ", normal
			switch line.Kind {
			case udiff.Delete:
				n, sign, look, before = before, "-", bad|onRemoved, before+1
			case udiff.Insert:
				sign, look, after = "+", good|onAdded, after+1
			default:
				before, after = before+1, after+1
			}
			gutter := fmt.Sprintf("%4d ", n)
			text := chop(row{{look, strings.TrimRight(line.Content, "\r\n")}}, width-len(gutter)-2)
			text = t.shade(hang(text, span{look, sign + " "}, spaces(2)), min(width-len(gutter), max(widest+3, 40)), look&backgrounds)
			rows = append(rows, hang(text, span{muted, gutter}, spaces(len(gutter)))...)
		}
	}
	return rows
}
