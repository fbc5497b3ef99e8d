// Package subcommand holds the commands that are both `hermes NAME` and `/NAME`. They print to their
// command's output, and know nothing of a terminal.
package subcommand

import (
	"context"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// Run runs a command with a line from a chat, and returns what it printed.
func Run(ctx context.Context, command *cobra.Command, line string) (string, error) {
	var out strings.Builder
	command.SilenceErrors, command.SilenceUsage, command.CompletionOptions.DisableDefaultCmd = true, true, true
	command.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "/" + command.Name()}
	command.SetArgs(words(line))
	command.SetOut(&out)
	command.SetErr(&out)
	err := command.ExecuteContext(ctx)
	return strings.TrimSpace(out.String()), err
}

// words splits as people type on a phone: quotes may be curly, -- may have become a dash, and an apostrophe or $ is text.
func words(line string) []string {
	found := []string{}
	for line = strings.TrimSpace(line); line != ""; {
		var flag string
		if rest, dashed := strings.CutPrefix(line, "—"); dashed && rest != "" && 'a' <= rest[0] && rest[0] <= 'z' {
			flag, line = "--", rest
		}
		word, rest := FirstWord(line)
		if name, _, joined := strings.Cut(word, "="); joined && strings.HasPrefix(flag+line, "--") && !strings.HasSuffix(word, "=") {
			flag += name + "="
			word, rest = FirstWord(line[len(name)+1:])
		}
		found, line = append(found, flag+word), rest
	}
	return found
}

// FirstWord cuts off a word, or several in quotes.
func FirstWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	for _, quotes := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}} {
		if inner, opened := strings.CutPrefix(text, quotes[0]); opened && strings.Contains(inner, quotes[1]) {
			word, rest, _ = strings.Cut(inner, quotes[1])
			return word, strings.TrimSpace(rest)
		}
	}
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}
