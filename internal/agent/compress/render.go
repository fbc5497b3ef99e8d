package compress

import (
	_ "embed"
	"fmt"
	"strings"

	"hermes/internal/store/session"
	"hermes/internal/turn"
)

//go:embed preface.md
var preface string

const shrunkBytes = 200

// Render returns what the model sees of messages. It depends on nothing but its arguments, so
// between two compressions each request extends the one before.
func Render(view session.View, messages []turn.Message) (shown []turn.Message) {
	summary := view.Summary
	for _, m := range messages {
		if m.ID > view.Head && summary != "" {
			shown, summary = append(shown, summaryMessage(view)), ""
		}
		if view.Hides(m) {
			continue
		}
		if m.From == turn.Tool && m.ID > view.Head && m.ID <= view.Shrunk {
			m.Text = cut(m, shrunkBytes)
		} else if m.From == turn.Tool && m.ID <= view.Made && view.Clip > 0 {
			m.Text = cut(m, view.Clip)
		}
		shown = append(shown, m)
	}
	if summary != "" {
		shown = append(shown, summaryMessage(view))
	}
	return shown
}

func summaryMessage(view session.View) turn.Message {
	return turn.Message{From: turn.User, Aside: true, Text: fmt.Sprintf(preface, view.Through) + "\n" + view.Summary}
}

// cut keeps both ends of a message's text, about limit bytes in all.
func cut(m turn.Message, limit int) string {
	note := fmt.Sprintf("\n[... %d bytes left out; session_search reads it whole, as message %d ...]\n", len(m.Text)-limit, m.ID)
	if len(m.Text) <= limit+len(note) {
		return m.Text
	}
	return strings.ToValidUTF8(m.Text[:limit/2]+note+m.Text[len(m.Text)-limit/2:], "")
}
