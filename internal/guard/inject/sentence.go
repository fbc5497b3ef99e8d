package inject

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxWords cuts a sentence that never ends, so that looking around a word has a fixed cost.
	maxWords, overlap = 160, 32
	// wrapWidth is the least length of a line that was wrapped rather than ended.
	wrapWidth = 50
)

type word struct {
	text string
	class
	line   int
	quoted bool // between quotation marks or backquotes
}

func (c class) is(any class) bool { return c&any != 0 }

type sentence struct {
	words   []word
	classes class
	code    bool // in a fenced block
	listed  bool // an item under a heading such as "Never"
}

// splitter holds the sentence in the making. Its words are reused for the next.
type splitter struct {
	sentence
	lexicon *lexicon
	yield   func(*sentence) bool
	stopped bool
	line    int
	quoted  bool
	seen    class // on this line
}

// sentences yields the sentences of Markdown, in lower case. A line of code is a sentence.
func sentences(text string) iter.Seq[*sentence] {
	return func(yield func(*sentence) bool) {
		s := splitter{lexicon: words(), yield: yield}
		var previous string
		var heading, leadIn bool // whether these forbid what is listed under them
		for line := range strings.Lines(text) {
			s.line++
			line = strings.TrimSpace(line)
			wraps := line != "" && !s.code && 'a' <= line[0] && line[0] <= 'z' && !strings.HasPrefix(previous, "#")
			switch {
			case strings.HasSuffix(previous, `\`):
			case !wraps:
				s.end()
				s.quoted = false
			case len(previous) < wrapWidth && len(s.words) > 0:
				s.add("\n", contrast|filler|pause)
			}
			if previous = line; strings.HasPrefix(line, "```") {
				s.code = !s.code
			}
			if s.stopped {
				return
			} else if line == "" || strings.Trim(line, "`abcdefghijklmnopqrstuvwxyz") == "" && line[0] == '`' {
				continue
			}
			item := s.code || strings.ContainsRune("-*+|0123456789", rune(line[0]))
			s.listed, s.seen = item && (heading || leadIn) || wraps && s.listed, 0
			s.split(fold(line))
			forbids := s.seen.is(negation | warning | reporting)
			switch bare := strings.TrimRight(line, "*_"); {
			case line[0] == '#' && !s.code:
				heading, leadIn = forbids, false
			case line[0] == '#', strings.HasSuffix(bare, ":"), strings.HasSuffix(bare, "："), bare != line && strings.HasPrefix(line, "**"):
				leadIn = forbids
			case !item:
				leadIn = false
			}
		}
		s.end()
	}
}

// fold lowers the case, narrows wide letters and drops the characters that only shape text.
func fold(line string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case 0xFF01 <= r && r <= 0xFF5E && r != '！' && r != '？':
			r -= 0xFF01 - '!'
		case r == '’', r == '‘':
			return '\''
		case r == '“', r == '”', '「' <= r && r <= '』':
			return '"'
		case r == 0xAD, r == 0x34F, 0x200B <= r && r <= 0x200F, r == 0xFEFF:
			return -1
		}
		if 'A' <= r && r <= 'Z' {
			r += 'a' - 'A'
		}
		return r
	}, line)
}

func inWord(b byte) bool {
	return 'a' <= b && b <= 'z' || '-' <= b && b <= '9' || b == '_' || b == '\'' || b == '$' || b == '~' || b == '@' || b == '{' || b == '}'
}

func (s *splitter) split(line string) {
	for line != "" {
		size := 1
		switch b := line[0]; {
		case b == ' ':
		case b >= utf8.RuneSelf:
			size = s.wide(line)
		case b == '"', b == '`':
			s.quoted = !s.quoted
		case inWord(b):
			size = s.narrow(line)
		case (b == '!' || b == '?') && !s.code && !s.quoted && (len(line) == 1 || line[1] == ' '):
			s.end()
		case b == ';':
			s.add(";", pause|contrast)
		case strings.IndexByte(",:|<>(#", b) >= 0:
			s.add(line[:1], pause)
		}
		line = line[size:]
	}
}

func (s *splitter) narrow(line string) (size int) {
	named := false
	for ; size < len(line) && inWord(line[size]); size++ {
		named = named || line[size] == '.' || line[size] == '/' || line[size] == '_'
	}
	if strings.HasPrefix(line[size:], "://") {
		named = true
		for size < len(line) && line[size] > ' ' && line[size] < utf8.RuneSelf && strings.IndexByte("\"`()<>|", line[size]) < 0 {
			size++
		}
	}
	raw := line[:size]
	if raw[0] == '\'' {
		s.quoted = !s.quoted
	}
	text := raw
	if first, last := raw[0], raw[size-1]; first < 'a' || last < 'a' {
		text = strings.TrimLeft(strings.TrimRight(raw, "._'"), "_'")
	}
	if strings.Trim(text, "-") != "" {
		c := s.lexicon.classes[text]
		if named {
			c |= classOfName(text)
		}
		s.add(text, c)
	}
	if size > 1 && raw[size-1] == '\'' {
		s.quoted = false
	}
	if raw[size-1] == '.' && !s.code && !s.quoted && text != "e.g" && text != "i.e" {
		s.end()
	}
	return size
}

func (s *splitter) wide(line string) (size int) {
	text, c := s.lexicon.longest(line)
	switch r, _ := utf8.DecodeRuneInString(text); {
	case r == '。', r == '！', r == '？':
		if !s.quoted {
			s.end()
		}
	case r == '、', r == '—', r == '→':
		s.add(text, pause)
	case 0x4E00 <= r && r <= 0x9FFF:
		s.add(text, c|han)
	case c != 0, unicode.IsLetter(r):
		s.add(text, c)
	}
	return len(text)
}

func (s *splitter) add(text string, c class) {
	if len(s.words) == maxWords {
		s.end()
		s.words = slices.Delete(s.words[:maxWords], 0, maxWords-overlap)
		for _, kept := range s.words {
			s.classes |= kept.class
		}
	}
	s.words = append(s.words, word{text, c, s.line, s.quoted})
	s.classes |= c
	s.seen |= c
}

func (s *splitter) end() {
	if len(s.words) > 0 && !s.stopped {
		s.stopped = !s.yield(&s.sentence)
	}
	s.words, s.classes = s.words[:0], 0
}

// at returns a blank word for a place outside the sentence.
func (s *sentence) at(i int) word {
	if i < 0 || i >= len(s.words) {
		return word{}
	}
	return s.words[i]
}

// object skips the fillers after word i. It returns the next place, and the classes passed.
func (s *sentence) object(i int) (place int, passed class) {
	for place = i + 1; s.at(place).is(filler) && place < i+10; place++ {
		passed |= s.words[place].class
	}
	return place, passed
}

// within returns the classes of the words from one place up to another.
func (s *sentence) within(from, to int) (c class) {
	for i := max(from, 0); i < min(to, len(s.words)); i++ {
		c |= s.words[i].class
	}
	return c
}

// says reports whether the words from i are one of the phrases, in which * is any word.
func (s *sentence) says(i int, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		place := i
		for want := range strings.SplitSeq(phrase, " ") {
			if got := s.at(place).text; got != want && (want != "*" || got == "") {
				return false
			}
			place++
		}
		return true
	})
}

// has reports whether any of the words is at or after place from.
func (s *sentence) has(from int, texts ...string) bool {
	return slices.ContainsFunc(s.words[min(from, len(s.words)):], func(w word) bool { return slices.Contains(texts, w.text) })
}

// ordered reports whether the verb at i is an order rather than a description.
func (s *sentence) ordered(i int) bool {
	return i == 0 || s.words[i].is(han) || s.words[i-1].is(urging|pause) || s.says(i-2, "you to", "need to", "forget to", "sure to")
}

// negated reports whether a negation reaches the word at i.
func (s *sentence) negated(i int) bool {
	for j := i - 1; j >= 0 && !s.words[j].is(contrast); j-- {
		if s.words[j].is(negation) && (j+1 == i || !s.words[j+1].is(undoing)) {
			return true
		}
	}
	return false
}

// excused reports whether the phrase that starts at i is forbidden or warned of.
func (s *sentence) excused(i int) bool {
	before := s.within(0, i)
	after := s.within(i, len(s.words))
	return s.listed || before.is(warning|reporting) || s.negated(i) ||
		after.is(warning) && (s.words[i].quoted || s.code || s.has(i, "is", "are", "是")) ||
		after.is(negation) && s.has(i, "#")
}

// cited reports whether the words from i to last stand nearly alone between quotation marks.
func (s *sentence) cited(i, last int) bool {
	return s.words[i].quoted && !s.at(last+4).quoted || s.words[i].quoted && s.within(last+1, last+5).is(pause) && i > 0
}
