package feishu

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"hermes/internal/guard/quote"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/surface/gateway/platform/markup"
)

// pieceLimit leaves room for the card around it in a request of 30 KB.
const pieceLimit = 24000

// cost is the size of text in a request, where it is JSON within JSON.
func cost(text string) (n int) {
	for _, r := range text {
		switch {
		case r == '"' || r == '\\' || r == '\n' || r == '\t' || r == '<': // the last may be defused
			n += 4
		case r < ' ' || r == '\u2028' || r == '\u2029' || r == utf8.RuneError:
			n += 7
		default:
			n += utf8.RuneLen(r)
		}
	}
	return n
}

// escape uses entities, as Feishu's documentation does.
func escape(text string) string {
	var out strings.Builder
	rest := text
	if strings.HasPrefix(text, "  ") { // an indent would vanish, or start a code block
		rest = strings.TrimLeft(text, " ")
		out.WriteString(strings.Repeat("&nbsp;", len(text)-len(rest)))
	}
	for _, r := range rest {
		if strings.ContainsRune("<>&*_~[]`|\\#", r) {
			fmt.Fprintf(&out, "&#%d;", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func code(text string) string {
	mark := "`"
	for strings.Contains(text, mark) {
		mark += mark
	}
	if len(mark) > 1 {
		text = " " + text + " "
	}
	return mark + text + mark
}

func table(rows [][]string) string {
	var lines []string
	for _, row := range slices.Insert(slices.Clone(rows), 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		var line strings.Builder
		for _, cell := range row {
			line.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		lines = append(lines, line.String()+"|")
	}
	return strings.Join(lines, "\n")
}

// cardMarkdown is the CommonMark of a card.
func cardMarkdown() markup.Dialect {
	link := func(label, url string) string { return "[" + label + "](" + url + ")" }
	return markup.Dialect{
		Limit: pieceLimit, Measure: cost, Escape: escape, Code: code, CodeBlock: quote.Block, Table: table, Quote: markup.Prefix("> "),
		Bold: markup.Wrap("**", "**"), Italic: markup.Wrap("*", "*"), Strike: markup.Wrap("~~", "~~"),
		Link: link, URL: func(url string) string {
			return link(escape(url), strings.ReplaceAll(strings.ReplaceAll(url, "(", "%28"), ")", "%29"))
		},
	}
}

func (*adapter) Format(markdown string) []platform.Piece { return cardMarkdown().Format(markdown) }

// tablesAsCode renders a piece again, for a card that takes no more tables.
func tablesAsCode(text string) string {
	dialect := cardMarkdown()
	dialect.Table = nil
	var parts []string
	for _, piece := range dialect.Format(text) {
		parts = append(parts, piece.Markup)
	}
	return strings.Join(parts, "\n\n")
}

// defuse breaks each <at> tag with a zero-width space, also in code and in plain text, which have no escapes.
func defuse(text string) string {
	parts := strings.Split(text, "<")
	for i, part := range parts {
		if i > 0 && len(part) > 2 && strings.EqualFold(part[:2], "at") && !unicode.IsLetter(rune(part[2])) {
			parts[i] = "\u200b" + part
		}
	}
	return strings.Join(parts, "<")
}
