package slack

import (
	"strings"
	"unicode/utf8"

	"hermes/internal/surface/gateway/platform"
	"hermes/internal/surface/gateway/platform/markup"
)

// Slack takes 40,000 characters in a new message, but only 3,000 above buttons and 4,000 bytes in
// an edit. A piece may meet either, so both are scaled to one limit.
const (
	pieceLimit = 12000
	runeCost   = pieceLimit / 3000
	byteCost   = pieceLimit / 4000
)

func cost(text string) (n int) {
	for _, r := range text {
		if r == '&' || r == '<' || r == '>' { // Plain is escaped as it is sent
			n += len("amp;") * runeCost
		}
		n += max(runeCost, utf8.RuneLen(r)*byteCost)
	}
	return n
}

func escape(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;")
}

func unescape(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(text, "&lt;", "<"), "&gt;", ">"), "&amp;", "&")
}

// emphasis sets its marks apart in scripts that have no spaces: Slack reads one only at the edge of a word.
func emphasis(mark string) func(string) string {
	return func(text string) string {
		if text[0] >= utf8.RuneSelf || text[len(text)-1] >= utf8.RuneSelf {
			return "\u200b" + mark + text + mark + "\u200b"
		}
		return mark + text + mark
	}
}

func (*adapter) Format(markdown string) []platform.Piece {
	return markup.Dialect{
		Limit: pieceLimit, Measure: cost, Escape: escape,
		Bold: emphasis("*"), Italic: emphasis("_"), Strike: emphasis("~"),
		Code: func(text string) string {
			if strings.Contains(text, "`") { // mrkdwn has no way to hold one in a span
				return "```" + escape(markup.PartBackticks("\u200b"+text+"\u200b")) + "```"
			}
			return "`" + escape(text) + "`"
		},
		Link:      func(label, url string) string { return "<" + escape(url) + "|" + label + ">" },
		URL:       func(url string) string { return "<" + escape(url) + ">" },
		Quote:     markup.Prefix("> "),
		CodeBlock: func(_, text string) string { return "```\n" + escape(markup.PartBackticks(text)) + "\n```" },
	}.Format(markdown)
}

// readable turns what Slack made of a person's typing back into text, without the bot's mention.
func readable(text, bot string, userName func(id string) string) (plain string, mentioned bool) {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "<")
		inside, after, closed := strings.Cut(rest, ">")
		if !closed {
			return strings.TrimSpace(unescape(out.String() + text)), mentioned
		}
		out.WriteString(before)
		text = after
		switch target, label, _ := strings.Cut(inside, "|"); {
		case target == "@"+bot:
			mentioned, text = true, strings.TrimPrefix(after, " ")
		case strings.HasPrefix(target, "@"):
			out.WriteString("@" + escape(userName(target[1:])))
		case strings.HasPrefix(target, "#") && label != "":
			out.WriteString("#" + label)
		case strings.HasPrefix(target, "!") && label == "":
			out.WriteString("@" + target[1:])
		case label == "":
			out.WriteString(target)
		case strings.HasPrefix(target, "!") || strings.HasSuffix(target, label): // Slack links a bare host name or address by itself
			out.WriteString(label)
		default:
			out.WriteString(label + " (" + target + ")")
		}
	}
}
