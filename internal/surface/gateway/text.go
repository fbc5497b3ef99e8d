package gateway

import (
	"fmt"
	"strings"
	"unicode"

	"hermes/internal/config"
	"hermes/internal/surface/gateway/platform/markup"
)

// say words one of the gateway's own messages in display.language. Only Chinese has its own.
func say(cfg *config.Config, english, chinese string, args ...any) string {
	if language := strings.ToLower(cfg.Display.Language); strings.HasPrefix(language, "zh") || language == "chinese" || language == "中文" {
		english = chinese
	}
	return fmt.Sprintf(english, args...)
}

// fenced is Markdown that shows text as it is, with whatever would not show spelled out.
func fenced(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' || r == '　' {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		}
	}
	return markup.Fence("", shown.String())
}

// literal is Markdown that reads as text does.
func literal(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strings.ContainsRune("\\`*_[]<>~|#&!", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

// oneLine cuts text to a width in runes.
func oneLine(text string, width int) string {
	text = strings.Join(strings.Fields(fmt.Sprintf("%.*s", 4*width, text)), " ")
	if cut := fmt.Sprintf("%.*s", width, text); cut != text {
		return cut + "…"
	}
	return text
}

// Welcome is what someone is told when they have been paired.
func Welcome(cfg *config.Config) string {
	return say(cfg, "You are paired. Tell me what you need.", "配对成功，请告诉我你需要什么。")
}
