package llm

import (
	"strings"

	"hermes/internal/turn"
)

const openThink, closeThink = "<think>", "</think>"

// thinkFilter is the state of keeping inline reasoning out of a reply. Reasoning is a block that
// opens the content, or all before a lone closing tag. Any other tag is the model talking about tags.
type thinkFilter struct {
	pending  string // may be the start of a tag
	closing  string // the tag that ends the block we are in
	started  bool   // past the place where a block can open
	settled  bool   // no lone closing tag can come any more
	previous byte
	ticks    int // length of the run of backticks being read
	code     int // length of the run that opened the code we are in
}

func (d *Draft) filter(piece string) {
	f := &d.think
	rest := f.pending + piece
	for f.pending = ""; rest != ""; {
		switch {
		case f.closing != "":
			rest = d.inBlock(rest)
		case !f.started:
			rest = d.atStart(rest)
		default:
			rest = d.inText(rest)
		}
	}
}

func (d *Draft) atStart(rest string) string {
	f := &d.think
	trimmed := strings.TrimLeft(rest, " \t\r\n")
	for _, tag := range []string{openThink, "<thinking>", "<thought>"} {
		if after, ok := strings.CutPrefix(trimmed, tag); ok {
			f.closing, f.settled, d.ThinksFirst = "</"+tag[1:], true, false
			return after
		}
		if strings.HasPrefix(tag, trimmed) {
			f.pending = trimmed
			return ""
		}
	}
	f.started = true
	if !f.settled && d.reasoning.Len() > 0 { // the server parts reasoning from text itself
		f.settled, d.ThinksFirst = true, false
	}
	return trimmed
}

func (d *Draft) inBlock(rest string) string {
	f := &d.think
	before, after, found := f.cut(rest, f.closing)
	f.read(before)
	d.keepReasoning(before)
	if found && f.previous == '`' && f.code == 0 && f.ticks == 1 {
		f.read(f.closing)
		d.keepReasoning(f.closing)
	} else if found {
		f.closing = ""
	}
	return after
}

func (d *Draft) inText(rest string) string {
	f := &d.think
	if f.settled {
		d.keepText(rest)
		return ""
	}
	before, after, found := f.cut(rest, closeThink)
	f.read(before)
	d.keepText(before)
	if !found {
		return ""
	}
	f.read("<")
	thought := d.text.String()
	quoted := thought != "" && strings.IndexByte(" '\"(", thought[len(thought)-1]) >= 0
	if f.code > 0 || quoted {
		d.keepText(closeThink)
		return after
	}
	if strings.Contains(thought, openThink) { // a pair in mid-reply is an example
		d.release()
		d.keepText(closeThink)
		return after
	}
	if !d.holding() && thought != "" {
		d.emit(turn.EventRetry, "that was the model's reasoning; its answer follows")
	}
	d.text.Reset()
	d.keepReasoning(thought)
	f.started, f.settled, d.ThinksFirst = false, true, true
	return after
}

// cut is strings.Cut, but it holds back an end of rest that may be the start of tag.
func (f *thinkFilter) cut(rest, tag string) (before, after string, found bool) {
	before, after, found = strings.Cut(rest, tag)
	if i := strings.LastIndexByte(rest, '<'); !found && i >= 0 && strings.HasPrefix(tag, rest[i:]) {
		before, f.pending = rest[:i], rest[i:]
	}
	return before, after, found
}

// read follows Markdown code spans and fences through text.
func (f *thinkFilter) read(text string) {
	for i := range len(text) {
		f.previous = text[i]
		if f.previous == '`' {
			f.ticks++
			continue
		}
		switch f.code {
		case 0:
			f.code = f.ticks
		case f.ticks:
			f.code = 0
		}
		if f.ticks = 0; f.previous == '\n' && f.code < 3 {
			f.code = 0 // a stray backtick opens nothing
		}
	}
}

func (d *Draft) holding() bool { return d.ThinksFirst && !d.think.settled }

func (d *Draft) keepText(piece string) {
	d.text.WriteString(piece)
	if !d.holding() {
		d.emit(turn.EventText, piece)
	}
}

// release shows held text, which has turned out not to be reasoning.
func (d *Draft) release() {
	if d.holding() {
		d.ThinksFirst = false
		d.emit(turn.EventText, d.text.String())
	}
	d.think.settled = true
}

func (d *Draft) flush() {
	d.release()
	if d.think.closing != "" {
		d.keepReasoning(d.think.pending)
	} else {
		d.keepText(d.think.pending)
	}
	d.think.pending = ""
}
