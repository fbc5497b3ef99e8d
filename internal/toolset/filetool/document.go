package filetool

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// document is a file being edited. Matching is done on text, which is how read_file shows
// it; edits are made to raw, so that no other byte changes.
type document struct {
	raw  string
	text string // without a BOM, and with LF for CRLF
	crlf []int  // the offsets in text of the newlines that are CRLF in raw
	utf8 bool
}

// edit replaces text[start:end].
type edit struct {
	start, end int
	text       string
}

func newDocument(raw string) (*document, error) {
	if start := []byte(raw[:min(len(raw), sniffSize)]); isBinary(start) || isUTF16(start) {
		return nil, errors.New("it is binary or UTF-16; change it with a program in the terminal")
	}
	body := strings.TrimPrefix(raw, bom)
	d := &document{raw: raw, text: toLF(body), utf8: utf8.ValidString(raw)}
	for at := 0; ; {
		i := strings.Index(body[at:], "\r\n")
		if i < 0 {
			return d, nil
		}
		d.crlf = append(d.crlf, at+i-len(d.crlf))
		at += i + 2
	}
}

func (d *document) rawOffset(offset int) int {
	before, _ := slices.BinarySearch(d.crlf, offset)
	return len(d.raw) - len(d.text) - len(d.crlf) + offset + before
}

// apply returns raw after the edits, which are in order and do not overlap.
func (d *document) apply(edits []edit) (string, error) {
	var out strings.Builder
	copied, newline := 0, -1
	for _, e := range edits {
		e = d.narrow(e)
		if !d.utf8 && !d.safeInAnyEncoding(e) {
			return "", errors.New("it is not UTF-8, so only plain ASCII can be edited safely; convert it with iconv in the terminal")
		}
		// New lines end as the line that they land in does; the last line may have no ending.
		if newline < e.start {
			if newline = e.start + strings.IndexByte(d.text[e.start:], '\n'); newline < e.start {
				newline = len(d.text)
			}
		}
		_, crlf := slices.BinarySearch(d.crlf, newline)
		if crlf || newline == len(d.text) && d.endsInCRLF() {
			e.text = toCRLF(e.text)
		}
		out.WriteString(d.raw[copied:d.rawOffset(e.start)])
		out.WriteString(e.text)
		copied = d.rawOffset(e.end)
	}
	out.WriteString(d.raw[copied:])
	return out.String(), nil
}

func (d *document) endsInCRLF() bool {
	return len(d.crlf) > 0 && !strings.Contains(d.text[d.crlf[len(d.crlf)-1]+1:], "\n")
}

// narrow leaves out the context that both sides share, which keeps its own line endings.
func (d *document) narrow(e edit) edit {
	for e.start < e.end && e.text != "" && d.text[e.start] == e.text[0] {
		e.start, e.text = e.start+1, e.text[1:]
	}
	for e.start < e.end && e.text != "" && d.text[e.end-1] == e.text[len(e.text)-1] {
		e.end, e.text = e.end-1, e.text[:len(e.text)-1]
	}
	return e
}

// safeInAnyEncoding allows for GBK, Big5 and Shift JIS, where the last byte of a character
// can look like an ASCII letter or digit.
func (d *document) safeInAnyEncoding(e edit) bool {
	insideCharacter := e.start > 0 && e.start < len(d.text) && d.text[e.start-1] >= utf8.RuneSelf && d.text[e.start] >= '0'
	return isASCII(e.text) && isASCII(d.text[e.start:e.end]) && !insideCharacter
}

// replace returns raw with old, which must match once unless all is set, replaced.
func (d *document) replace(old, replacement string, all bool) (string, error) {
	old, replacement = toLF(old), toLF(replacement)
	if old == replacement {
		return "", errors.New("old_string and new_string are the same, line endings aside")
	}
	var edits []edit
	var starts []int
	for at := 0; all || len(starts) <= maxCandidates; {
		i := strings.Index(d.text[at:], old)
		if i < 0 {
			break
		}
		at += i
		edits, starts = append(edits, edit{at, at + len(old), replacement}), append(starts, at)
		if at++; all { // otherwise an overlapping match is a second match
			at += len(old) - 1
		}
	}
	switch {
	case len(edits) == 0:
		return "", fmt.Errorf("old_string was not found. %s", d.nearMisses(old))
	case len(edits) > 1 && !all:
		return "", fmt.Errorf("old_string matches more than once; add the lines around it, or set replace_all. The matches:\n%s", d.excerpts(starts, old))
	}
	return d.apply(edits)
}
