package filetool

import (
	"errors"
	"fmt"
	"strings"
)

type action int

const (
	update action = iota
	add
	remove
)

// operation is one file's part of a V4A patch. A move is an update with a destination.
type operation struct {
	action action
	path   string
	moveTo string
	hunks  []hunk
}

type hunk struct {
	anchors []string // the text after each @@: lines to pass before looking for the hunk
	lines   []string // each starts with a space, - or +
	atEnd   bool
}

// side returns the hunk's text before (for '-') or after (for '+') the change.
func (h hunk) side(sign byte) string {
	var text strings.Builder
	for _, line := range h.lines {
		if line[0] == ' ' || line[0] == sign {
			text.WriteString(line[1:])
			text.WriteByte('\n')
		}
	}
	return text.String()
}

// parseV4A reads a patch. The closing line is required, since a patch that was cut off would
// otherwise apply in part.
func parseV4A(patch string) ([]operation, error) {
	var p v4aParser
	number := 0
	for line := range strings.Lines(toLF(strings.TrimPrefix(patch, bom))) {
		number++
		line = strings.TrimSuffix(line, "\n")
		if err := p.line(line); err != nil {
			return nil, fmt.Errorf("line %d of the patch (%q) %w", number, display(line, 80), err)
		}
	}
	switch {
	case len(p.operations) == 0:
		return nil, errors.New("the patch names no file; start each with a line like *** Update File: PATH")
	case !p.ended:
		return nil, errors.New("the patch does not end with *** End Patch, so it may be cut off")
	}
	for _, op := range p.operations {
		if op.action == update && op.moveTo == "" && len(op.hunks) == 0 {
			return nil, fmt.Errorf("the patch has no changes for %s", op.path)
		}
		for _, h := range op.hunks {
			if len(h.lines) == 0 {
				return nil, fmt.Errorf("an @@ for %s has no lines after it", op.path)
			}
		}
	}
	return p.operations, nil
}

type v4aParser struct {
	operations []operation
	ended      bool
	blanks     int // empty lines: content if more of the hunk follows, spacing if not
}

func (p *v4aParser) line(line string) error {
	if directive, found := strings.CutPrefix(line, "***"); found {
		p.blanks = 0
		return p.directive(directive)
	}
	if len(p.operations) == 0 || p.ended {
		if strings.TrimSpace(line) == "" || strings.HasPrefix(line, "```") {
			return nil
		}
		return errors.New("is outside any file; start one with *** Update File: PATH")
	}
	if line == "" {
		p.blanks++
		return nil
	}
	op := &p.operations[len(p.operations)-1]
	isHeader := strings.HasPrefix(line, "@@")
	switch {
	case op.action == remove:
		return errors.New("follows *** Delete File, which takes no lines")
	case op.action == add && line[0] != '+':
		return errors.New("must start with +, as it is in a new file")
	case !isHeader && !strings.Contains(" -+", line[:1]):
		return errors.New("must start with a space, - or +")
	}
	if len(op.hunks) == 0 || isHeader && len(op.hunks[len(op.hunks)-1].lines) > 0 {
		op.hunks, p.blanks = append(op.hunks, hunk{}), 0
	}
	h := &op.hunks[len(op.hunks)-1]
	if isHeader {
		if anchor := parseAnchor(line); anchor != "" {
			h.anchors = append(h.anchors, anchor)
		}
		p.blanks = 0
		return nil
	}
	for ; p.blanks > 0; p.blanks-- {
		h.lines = append(h.lines, " ")
	}
	h.lines = append(h.lines, line)
	return nil
}

// parseAnchor reads "@@ text" and "@@ text @@". The line numbers of a unified diff say nothing.
func parseAnchor(line string) string {
	anchor := strings.TrimSpace(line[len("@@"):])
	numbers, rest, _ := strings.Cut(anchor, "@@")
	if strings.Trim(numbers, "0123456789-+,. ") == "" {
		return strings.TrimSpace(rest)
	}
	return strings.TrimSpace(strings.TrimSuffix(anchor, "@@"))
}

func (p *v4aParser) directive(text string) error {
	name, value, _ := strings.Cut(text, ":")
	name, value = strings.ToLower(strings.Join(strings.Fields(strings.TrimRight(name, "* ")), " ")), strings.TrimSpace(value)
	var last *operation
	if len(p.operations) > 0 {
		last = &p.operations[len(p.operations)-1]
	}
	op := operation{path: value}
	switch {
	case name == "begin patch" || name == "end patch":
		p.ended = name == "end patch"
		return nil
	case name == "end of file" && last != nil && len(last.hunks) > 0:
		last.hunks[len(last.hunks)-1].atEnd = true
		return nil
	case name == "move to" && value != "" && last != nil && last.action == update && last.moveTo == "" && !p.ended:
		last.moveTo = value
		return nil
	case name == "update file":
	case name == "add file":
		op.action = add
	case name == "delete file":
		op.action = remove
	case name == "move file":
		from, to, _ := strings.Cut(value, "->")
		if op.path, op.moveTo = strings.TrimSpace(from), strings.TrimSpace(to); op.moveTo == "" {
			return errors.New("must read *** Move File: FROM -> TO")
		}
	default:
		return errors.New("is not a directive that fits here")
	}
	if op.path == "" {
		return errors.New("names no file")
	}
	p.operations, p.ended = append(p.operations, op), false
	return nil
}
