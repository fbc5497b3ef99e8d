// Package printable makes text safe to write to a terminal.
package printable

import (
	"strconv"
	"strings"
	"unicode"
)

// steers reports whether a terminal would act on r instead of showing it.
func steers(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

// Plain drops the characters that steer a terminal.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if steers(r) {
			return -1
		}
		return r
	}, text)
}

// Visible spells out every character that cannot be seen, for text that a person must judge.
func Visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
