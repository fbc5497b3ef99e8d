package session

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"hermes/internal/turn"
)

// searchTool's calls and results only repeat other messages, so they are not indexed.
const searchTool = "session_search"

// Readable returns a message as a person would search it: with its calls, and its JSON unescaped.
func Readable(m turn.Message) string {
	if m.From == turn.Tool {
		return jsonStrings(m.Text)
	}
	text := m.Text
	for _, call := range m.Calls {
		if call.Name != searchTool {
			text += "\n" + call.Name + " " + jsonStrings(call.Arguments)
		}
	}
	return text
}

// jsonStrings returns the names and values of the JSON that text starts with, and then the rest.
func jsonStrings(text string) string {
	if !strings.HasPrefix(text, "{") {
		return text
	}
	var out strings.Builder
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err == io.EOF {
			return out.String()
		} else if err != nil {
			return out.String() + text[decoder.InputOffset():]
		}
		switch value := token.(type) {
		case string:
			out.WriteString(value + " ")
		case json.Number:
			out.WriteString(value.String() + " ")
		}
	}
}

// unspaced reports whether r belongs to a script that is written without spaces between words.
func unspaced(r rune) bool {
	return r >= 0xe00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai) && unicode.IsLetter(r))
}

// words spaces text out for SQLite's tokenizer: each character of an unspaced script becomes a
// word, together with the next one if there is one. So 备份db becomes 备份 份 db.
func words(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= 0xe00 }) {
		return text
	}
	runes := []rune(width.Fold.String(text))
	var out strings.Builder
	for i, r := range runes {
		if !unspaced(r) {
			out.WriteRune(r)
			continue
		}
		out.WriteByte(' ')
		out.WriteRune(r)
		if i+1 < len(runes) && unspaced(runes[i+1]) {
			out.WriteRune(runes[i+1])
		}
		out.WriteByte(' ')
	}
	return out.String()
}

// query is what someone typed, as FTS5 takes it.
type query struct {
	match string
	terms []string // for finding the place of a snippet
}

const (
	maxTerms     = 64
	maxTermChars = 256
)

// parseQuery takes any text. Terms are ANDed; OR, NOT, "a phrase" and a prefix* mean what they do in FTS5.
func parseQuery(text string) (q query) {
	var operator string
	for i, part := range strings.Split(strings.NewReplacer("“", `"`, "”", `"`, "\x00", " ").Replace(text), `"`) {
		terms, quoted := []string{part}, i%2 == 1
		if !quoted {
			terms = strings.FieldsFunc(part, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("，。、；？！", r) })
		}
		for _, term := range terms {
			if short := fmt.Sprintf("%.*s", maxTermChars, term); short != term {
				term = short + "*"
			}
			if !quoted && q.match != "" && slices.Contains([]string{"AND", "OR", "NOT"}, term) {
				operator = term
			} else if phrase := phrase(term); phrase != "" && len(q.terms) < maxTerms {
				if q.match != "" && operator == "" {
					operator = "AND"
				}
				q.match, operator = strings.TrimSpace(q.match+" "+operator+" "+phrase), ""
				q.terms = append(q.terms, strings.TrimSuffix(term, "*"))
			}
		}
	}
	return q
}

// Terms returns the words and phrases that a query looks for.
func Terms(query string) []string { return parseQuery(query).terms }

// phrase quotes one term, or returns "" if it holds no word.
func phrase(term string) string {
	isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }
	runes := []rune(width.Fold.String(strings.TrimRightFunc(term, func(r rune) bool { return !isWord(r) })))
	if len(runes) == 0 {
		return ""
	}
	// In the text, the last character may be paired with whatever follows it there.
	spaced, last := strings.Fields(words(string(runes))), len(runes)-1
	isPrefix := strings.HasSuffix(term, "*")
	if unspaced(runes[last]) {
		if isPrefix = last == 0 || !unspaced(runes[last-1]); !isPrefix {
			spaced = spaced[:len(spaced)-1]
		}
	}
	phrase := `"` + strings.ReplaceAll(strings.Join(spaced, " "), `"`, " ") + `"`
	if isPrefix {
		phrase += "*"
	}
	return phrase
}

// snippet returns a line of text around the first of the terms.
func (q query) snippet(text string) string {
	const before, length = 60, 200
	folded, at := strings.Map(unicode.ToLower, text), -1
	for _, term := range q.terms {
		if i := strings.Index(folded, strings.Map(unicode.ToLower, term)); i >= 0 && (at < 0 || i < at) {
			at = i
		}
	}
	runes := []rune(text)
	start := max(0, len([]rune(folded[:max(at, 0)]))-before)
	end := min(len(runes), start+length)
	snippet := oneLine(string(runes[start:end]))
	if start > 0 {
		snippet = "…" + snippet
	}
	if end < len(runes) {
		snippet += "…"
	}
	return snippet
}
