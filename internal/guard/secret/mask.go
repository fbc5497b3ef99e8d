// Package secret hides credentials in text: those that a profile knows by their value, and
// others by their shape.
package secret

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"hermes/internal/text/plainjson"
)

// Placeholder stands where a secret was. It looks like no key, and no real file holds it by chance.
const Placeholder = "[secret hidden by hermes]"

// Masker hides secrets. A nil Masker hides nothing.
type Masker struct {
	values []string
}

// New returns a masker that knows values, also as they appear in a URL or in JSON.
func New(values []string) *Masker {
	var all []string
	for _, value := range values {
		if value == "" || strings.Contains(Placeholder, value) {
			continue
		}
		quoted := quote(value)
		all = append(all, value, url.QueryEscape(value), quoted[1:len(quoted)-1])
	}
	slices.Sort(all)
	return &Masker{slices.Compact(all)}
}

// span is the bytes of one secret.
type span struct{ start, end int }

// find returns the secrets in text, in order; they may overlap.
func (m *Masker) find(text string) []span {
	spans := append(findShapes(text), m.findFragments(text)...)
	for _, value := range m.values {
		for at := range occurrences(text, value) {
			spans = append(spans, span{at, at + len(value)})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return spans
}

// Mask replaces each secret in text with the placeholder.
func (m *Masker) Mask(text string) string {
	if m == nil {
		return text
	}
	spans := m.find(text)
	if spans == nil {
		return text
	}
	var out strings.Builder
	copied := 0
	for i, s := range spans {
		if i == 0 || s.start >= copied {
			out.WriteString(text[copied:s.start])
			out.WriteString(Placeholder)
		}
		copied = max(copied, s.end)
	}
	return out.String() + text[copied:]
}

// MaskJSON masks the strings of a JSON text as they read once decoded, and keeps it valid.
// Text that is not JSON is masked as it stands.
func (m *Masker) MaskJSON(text string) string {
	if m == nil {
		return text
	}
	var out strings.Builder
	for rest := text; ; {
		open := strings.IndexByte(rest, '"')
		if open < 0 {
			return out.String() + m.Mask(rest)
		}
		end := open + 1
		for ; end < len(rest) && rest[end] != '"'; end++ {
			if rest[end] == '\\' {
				end++
			}
		}
		var value string
		if end >= len(rest) || json.Unmarshal([]byte(rest[open:end+1]), &value) != nil {
			return out.String() + m.Mask(rest)
		}
		out.WriteString(m.Mask(rest[:open]))
		if masked := m.Mask(value); masked != value {
			out.WriteString(quote(masked))
		} else {
			out.WriteString(rest[open : end+1])
		}
		rest = rest[end+1:]
	}
}

// Error returns err with its message masked. It still matches what err matches.
func (m *Masker) Error(err error) error {
	if err == nil {
		return nil
	}
	return maskedError{m.Mask(err.Error()), err}
}

type maskedError struct {
	message string
	cause   error
}

func (e maskedError) Error() string { return e.message }
func (e maskedError) Unwrap() error { return e.cause }

func quote(text string) string { return string(plainjson.Encode(text)) }
