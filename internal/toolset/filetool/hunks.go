package filetool

import (
	"errors"
	"fmt"
	"strings"
)

// applyHunks returns raw after the hunks, which come in the file's order.
func applyHunks(raw string, hunks []hunk) (string, error) {
	// Hunks are whole lines, so the last line borrows an ending if it has none.
	borrowed := strings.TrimPrefix(raw, bom) != "" && !strings.HasSuffix(raw, "\n")
	ending := "\n"
	if i := strings.LastIndexByte(raw, '\n'); i > 0 && raw[i-1] == '\r' || strings.HasSuffix(raw, "\r") {
		ending = "\r\n"
	}
	if borrowed {
		raw += ending
	}
	d, err := newDocument(raw)
	if err != nil {
		return "", err
	}
	var edits []edit
	at := 0
	for i, h := range hunks {
		if at, err = d.locate(h, at); err != nil {
			return "", fmt.Errorf("hunk %d %w", i+1, err)
		}
		edits, at = h.appendEdits(edits, at)
	}
	if raw, err = d.apply(edits); borrowed {
		if trimmed, found := strings.CutSuffix(raw, ending); found {
			return trimmed, err
		}
		raw = strings.TrimSuffix(raw, "\n")
	}
	return raw, err
}

// appendEdits adds an edit for each run of changed lines, and returns where the hunk ends.
func (h hunk) appendEdits(edits []edit, at int) ([]edit, int) {
	for i := 0; i < len(h.lines); {
		if h.lines[i][0] == ' ' {
			at, i = at+len(h.lines[i]), i+1 // the sign stands in for the newline
			continue
		}
		first := i
		for i < len(h.lines) && h.lines[i][0] != ' ' {
			i++
		}
		run := hunk{lines: h.lines[first:i]}
		end := at + len(run.side('-'))
		edits, at = append(edits, edit{at, end, run.side('+')}), end
	}
	return edits, at
}

// locate returns the one place at or after from where the hunk fits.
func (d *document) locate(h hunk, from int) (int, error) {
	old := h.side('-')
	anchor, anchored := from, len(h.anchors) > 0
	for _, text := range h.anchors {
		lines := d.linesWith(text, from)
		if len(lines) == 0 { // only a remark: the hunk must then be unique by itself
			anchored = false
			continue
		}
		anchored = anchored && len(lines) == 1
		anchor = lines[0]
		from = anchor + strings.IndexByte(d.text[anchor:], '\n') + 1
	}
	switch {
	case old == "" && (h.atEnd || len(h.anchors) == 0):
		return len(d.text), nil
	case old == "" && anchored:
		return from, nil
	case old == "":
		return 0, errors.New("only adds lines, and its @@ text is not in the file exactly once; give it context lines")
	}

	var starts []int
	for at := anchor; len(starts) <= maxCandidates; {
		i := strings.Index(d.text[at:], old)
		if i < 0 {
			break
		}
		at += i
		if (at == 0 || d.text[at-1] == '\n') && (!h.atEnd || at+len(old) == len(d.text)) {
			starts = append(starts, at)
		}
		at += strings.IndexByte(d.text[at:], '\n') + 1
	}
	switch {
	case len(starts) == 1, len(starts) > 1 && anchored:
		return starts[0], nil
	case len(starts) > 1:
		return 0, fmt.Errorf("matches more than once; give it more context, or an @@ line. The matches:\n%s", d.excerpts(starts, old))
	case strings.Contains("\n"+d.text, "\n"+old):
		return 0, errors.New("is out of place: hunks come in the file's order without overlapping, each below its @@ line")
	}
	return 0, fmt.Errorf("was not found. %s", d.nearMisses(old))
}

// linesWith returns where the lines that are text start or, if there are none, those that
// contain it.
func (d *document) linesWith(text string, from int) []int {
	var equal, containing []int
	for line := range strings.Lines(d.text[from:]) {
		if strings.TrimSpace(line) == text {
			equal = append(equal, from)
		} else if strings.Contains(line, text) {
			containing = append(containing, from)
		}
		from += len(line)
	}
	if equal != nil {
		return equal
	}
	return containing
}
