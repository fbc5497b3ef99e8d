package tui

import (
	"bytes"
	"strings"
)

// liveBytes is how much of an unfinished block is drawn at each frame.
const liveBytes = 4 << 10

// stream cuts a reply that is still coming into parts that no later text can change. Each is drawn
// once, so a reply costs time in proportion to its length.
type stream struct {
	lexicon *lexicon
	pending []byte // from the last cut on
	line    int    // where its unfinished line starts
	blank   bool   // the line before that was blank
	joined  bool   // no blank line goes before pending
	inList  bool
	fence   string       // what closes the block of code that is open
	code    *highlighter // set if that block is in no list or quote, and so goes out line by line
	done    []*item
	rest    *item // what unfinished last gave, until more comes
}

// write returns the parts that text has finished.
func (s *stream) write(text string) (done []*item) {
	for piece := range strings.Lines(text) {
		if s.line == len(s.pending) && s.blank && s.fence == "" && !strings.ContainsAny(piece[:1], " \t\r\n") {
			s.cut(s.line, false)
		}
		if s.pending = append(s.pending, piece...); strings.HasSuffix(piece, "\n") {
			s.endLine(strings.TrimRight(string(s.pending[s.line:]), "\r\n"))
			s.line = len(s.pending)
		}
	}
	done, s.done, s.rest = s.done, nil, nil
	return done
}

// close returns the rest.
func (s *stream) close() (done []*item) {
	if s.line < len(s.pending) {
		done = s.write("\n")
	}
	s.cut(len(s.pending), false)
	done = append(done, s.done...)
	*s = stream{lexicon: s.lexicon}
	return done
}

func (s *stream) endLine(line string) {
	text := strings.TrimSpace(line)
	s.blank = text == ""
	if s.fence != "" {
		closes := strings.HasPrefix(text, s.fence) && strings.Trim(text, s.fence[:1]) == ""
		if s.code != nil {
			if s.pending, s.joined = s.pending[:0], s.joined && !closes; !closes {
				s.done, s.joined = append(s.done, &item{entry: codeLine(s.code.line(line)), joined: s.joined}), true
			}
		}
		if closes {
			s.fence, s.code = "", nil
		}
		return
	}
	marker := listMarker(text)
	switch fence, info := openingFence(text[marker:]); {
	case fence != "" && strings.HasPrefix(line, fence):
		s.cut(s.line, false)
		s.pending, s.fence, s.code = s.pending[:0], fence, s.lexicon.highlighter(info)
	case listMarker(line) > 0:
		// A short list stays whole, so that the parser numbers it.
		if s.inList && s.line > liveBytes/8 {
			s.cut(s.line, true)
		}
		s.inList, s.fence = true, fence
	default:
		s.fence = fence
	}
}

// cut finishes the first n bytes.
func (s *stream) cut(n int, joined bool) {
	if text := s.pending[:n]; len(bytes.TrimSpace(text)) > 0 {
		s.done = append(s.done, &item{entry: prose(text), joined: s.joined})
	}
	s.pending, s.line, s.joined, s.inList = append(s.pending[:0], s.pending[n:]...), 0, joined, false
}

// unfinished returns what has come since the last cut, or its end if that is long.
func (s *stream) unfinished() *item {
	if s.rest == nil && len(s.pending) > 0 {
		s.rest = s.preview()
	}
	return s.rest
}

func (s *stream) preview() *item {
	text := lastBytes(string(tail(s.pending, liveBytes+1)), liveBytes)
	if s.code != nil {
		if strings.Trim(text, s.fence[:1]) == "" {
			return nil
		}
		ahead := *s.code
		return &item{entry: codeLine(ahead.line(text)), joined: s.joined}
	}
	// The rows of a table mean nothing without its first two lines.
	if lines := bytes.SplitAfterN(s.pending[:min(len(s.pending), liveBytes)], []byte("\n"), 3); len(s.pending) > 2*liveBytes && len(lines) == 3 && text[0] == '|' {
		text = string(lines[0]) + string(lines[1]) + text
	} else if len(s.pending) <= 2*liveBytes {
		text = string(s.pending)
	}
	return &item{entry: prose(text), joined: s.joined}
}

// listMarker returns the length of the "- " or "12. " that line starts with, or 0.
func listMarker(line string) int {
	rest, marks := strings.TrimLeft(line, "0123456789"), ".)"
	if rest == line {
		marks = "-*+"
	}
	if len(rest) > 1 && rest[1] == ' ' && strings.Contains(marks, rest[:1]) {
		return len(line) - len(rest) + 2
	}
	return 0
}

func openingFence(text string) (fence, language string) {
	if !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
		return "", ""
	}
	info := strings.TrimLeft(text, text[:1])
	if text[0] == '`' && strings.Contains(info, "`") {
		return "", ""
	}
	language, _, _ = strings.Cut(strings.TrimSpace(info), " ")
	return text[:len(text)-len(info)], language
}
