package media

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// MaxSpoken is how many characters one call takes.
const MaxSpoken = 4000

// Sentences cuts Markdown that arrives in pieces into sentences worth saying aloud: no code, no addresses, no marks.
type Sentences struct {
	held   string
	fenced bool
}

var unsayable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\]\([^)]*\)|https?://\S+|MEDIA:.*|\[\[\w+\]\]|^\s*[-+>] |[*#` + "`" + `|\[\]]|-{3,}`)
})

// Write takes the next piece, and returns the sentences that it completes. A newline completes the last.
func (s *Sentences) Write(piece string) (sentences []string) {
	from := max(0, len(s.held)-1)
	s.held += piece
	for at := from; at < len(s.held); {
		r, size := utf8.DecodeRuneInString(s.held[at:])
		ends := r == '\n' || at >= MaxSpoken || !s.fenced && (strings.ContainsRune("。！？", r) ||
			r == ' ' && at > 1 && strings.ContainsRune(".!?", rune(s.held[at-1])) && !unicode.IsDigit(rune(s.held[at-2])))
		if at += size; !ends {
			continue
		}
		sentence := s.held[:at]
		if s.held, at = s.held[at:], 0; strings.HasPrefix(strings.TrimSpace(sentence), "```") {
			s.fenced = !s.fenced
		} else if sentence = strings.TrimSpace(unsayable().ReplaceAllString(sentence, "")); !s.fenced && strings.ContainsFunc(sentence, unicode.IsLetter) {
			sentences = append(sentences, sentence)
		}
	}
	return sentences
}
