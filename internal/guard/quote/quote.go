// Package quote keeps text from users, models and tools as text inside Markdown.
package quote

import (
	"fmt"
	"strings"
	"unicode"
)

// Fence is a code block that shows text as it is, with whatever would not show spelled out.
func Fence(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' || r == '　' {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		}
	}
	return Block("", shown.String())
}

// Block is a code block that nothing in text can end.
func Block(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + language + "\n" + text + "\n" + fence
}

// Literal is Markdown that reads as text does.
func Literal(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strings.ContainsRune("\\`*_[]<>~|#&!", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

// OneLine cuts text to a width in runes.
func OneLine(text string, width int) string {
	text = strings.Join(strings.Fields(fmt.Sprintf("%.*s", 4*width, text)), " ")
	if cut := fmt.Sprintf("%.*s", width, text); cut != text {
		return cut + "…"
	}
	return text
}
