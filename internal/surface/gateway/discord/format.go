package discord

import (
	"regexp"
	"strings"

	"hermes/internal/surface/gateway/platform"
	"hermes/internal/surface/gateway/platform/markup"
)

func (a *adapter) Format(markdown string) []platform.Piece {
	marks := strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "~", `\~`, "`", "\\`", "|", `\|`, "[", `\[`)
	blockMark := regexp.MustCompile(`^( *)([#>-])`)
	return markup.Dialect{
		Limit: 2000, Measure: markup.UTF16,
		Escape: func(text string) string { return blockMark.ReplaceAllString(marks.Replace(text), `$1\$2`) },
		Bold:   markup.Wrap("**", "**"), Italic: markup.Wrap("*", "*"), Strike: markup.Wrap("~~", "~~"), Quote: markup.Prefix("> "),
		Code: inlineCode,
		URL:  func(url string) string { return url },
		Link: func(label, url string) string {
			if strings.Contains(label, "://") || strings.HasPrefix(url, "mailto:") { // Discord masks neither
				return label + " (" + url + ")"
			}
			return "[" + strings.ReplaceAll(label, "]", `\]`) + "](" + url + ")"
		},
		Heading: func(level int, text string) string { return strings.Repeat("#", min(level, 3)) + " " + text },
		CodeBlock: func(language, text string) string {
			return "```" + language + "\n" + markup.PartBackticks(text) + "\n```"
		},
	}.Format(markdown)
}

func inlineCode(text string) string {
	if !strings.Contains(text, "`") {
		return "`" + text + "`"
	}
	return "``" + strings.ReplaceAll(text, "`", "\u200b`\u200b") + "``"
}
