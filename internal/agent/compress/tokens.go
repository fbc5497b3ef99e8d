package compress

import (
	"strings"
	"unicode/utf8"

	"hermes/internal/turn"
)

const (
	imageTokens   = 1500 // whatever its size: providers scale pictures down
	messageTokens = 4
)

// Tokens estimates text: one token for a Chinese character, and one for 3.5 bytes of ASCII.
func Tokens(text string) int {
	characters := utf8.RuneCountInString(text)
	wide := min(characters, (len(text)-characters+1)/2)
	return wide + ((characters-wide)*2+6)/7
}

// MessageTokens estimates messages as a request carries them.
func MessageTokens(messages ...turn.Message) (total int) {
	for _, m := range messages {
		total += messageTokens + Tokens(m.Text) + imageTokens*len(m.Images)
		if m.Reasoning.Echo || m.Reasoning.Details != nil || m.Reasoning.Items != nil {
			total += Tokens(m.Reasoning.Text)
		}
		for _, call := range m.Calls {
			total += messageTokens + Tokens(call.Name) + Tokens(call.Arguments)
		}
	}
	return total
}

// ToolTokens estimates the schemas of tools.
func ToolTokens(specs []turn.ToolSpec) (total int) {
	for _, spec := range specs {
		total += messageTokens + Tokens(spec.Name) + Tokens(spec.Description) + Tokens(string(spec.Parameters))
	}
	return total
}

// split returns the start of text that fits in tokens, ending at a line break if one is near.
func split(text string, tokens int) (first, rest string) {
	end := min(len(text), 4*tokens)
	for Tokens(text[:end]) > tokens {
		end = end * 9 / 10
	}
	if line := strings.LastIndexByte(text[:end], '\n'); end < len(text) && line > end/2 {
		end = line + 1
	}
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end++
	}
	return text[:end], text[end:]
}
