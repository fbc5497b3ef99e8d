// Package markup turns a model's Markdown into messages in a chat service's own format, each
// within the service's limit and valid by itself.
package markup

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"hermes/internal/surface/gateway/platform"
)

// Dialect is one service's format. A nil function leaves its text as it is.
type Dialect struct {
	// Limit bounds both forms of a piece, as counted by Measure: Bytes, Runes, UTF16, or another
	// function that adds up when texts are joined.
	Limit   int
	Measure func(string) int

	// Escape makes part of a line show as it is.
	Escape func(text string) string
	// Bold, Italic and Strike get markup that is within one line and has no space at either end.
	Bold, Italic, Strike func(markup string) string
	// Code gets raw text within one line.
	Code func(text string) string
	// Link gets markup, and an http, https or mailto address free of spaces, quotes and ()<>|`\.
	// When it is nil, the address follows the label.
	Link func(label, url string) string
	// URL gets a web address that stands in the text, free of spaces and "<>[]|`\. When it is nil, Escape does.
	URL func(url string) string

	// Heading gets one line of markup. When it is nil, headings are bold.
	Heading func(level int, markup string) string
	// Quote gets lines of markup. Quotes do not nest, and hold no code block or table.
	Quote func(markup string) string
	// CodeBlock gets raw text, without its last newline. The language is blank or safe to show.
	CodeBlock func(language, text string) string
	// Table gets the markup of each cell, the header first. When it is nil, or a row is too long
	// for a piece, the table becomes an aligned code block.
	Table func(rows [][]string) string
}

// Format renders markdown. Text that is all white space gives no piece.
func (d Dialect) Format(markdown string) []platform.Piece {
	s := splitter{Dialect: d}
	for _, b := range flatten(markdown, d.Limit/4) {
		s.add(b)
	}
	s.flush()
	return s.pieces
}

// Bytes, Runes and UTF16 are the ways in which services count.
func Bytes(text string) int { return len(text) }
func Runes(text string) int { return utf8.RuneCountInString(text) }
func UTF16(text string) (units int) {
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	return units
}

// Wrap makes a function that puts text between two marks.
func Wrap(before, after string) func(string) string {
	return func(text string) string { return before + text + after }
}

// Prefix makes a function that starts each line with a mark.
func Prefix(mark string) func(string) string {
	return func(text string) string { return mark + strings.ReplaceAll(text, "\n", "\n"+mark) }
}

// PartBackticks puts a zero-width space between backticks, where three in a row would end a code
// block in a format that has no longer fence.
func PartBackticks(text string) string {
	if !strings.Contains(text, "```") {
		return text
	}
	const pair, parted = "``", "`\u200b`"
	return strings.ReplaceAll(strings.ReplaceAll(text, pair, parted), pair, parted)
}
