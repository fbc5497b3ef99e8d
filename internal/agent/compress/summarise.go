package compress

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"hermes/internal/llm"
	"hermes/internal/llm/route"
	"hermes/internal/turn"
)

//go:embed summarise.md
var instructions string

const (
	resultBytes = 4000 // of each tool result, for the summariser
	minPiece    = 200  // tokens
)

// Summariser is a metered model.
type Summariser interface {
	Complete(ctx context.Context, call route.Call) (llm.Reply, error)
	ContextWindow(ctx context.Context, promptTokens int) int
}

// summarise folds messages into notes, a piece at a time if the summariser's window is small.
func (job Job) summarise(ctx context.Context, notes string, messages []turn.Message, budget int) (string, error) {
	rest := transcript(messages)
	window := job.Summariser.ContextWindow(ctx, Tokens(rest))
	for rest != "" {
		length := min(budget, window/5)
		system := fmt.Sprintf(instructions, length*2/3)
		if job.Topic != "" {
			system += "Keep most of what concerns this: " + job.Topic
		}
		// A fifth of the window is a margin for the error of the estimate.
		room := window*4/5 - length - Tokens(system) - Tokens(notes)
		if room < minPiece {
			return "", fmt.Errorf("the summariser's window of %d tokens has no room beside its notes; name a larger model in auxiliary.compression", window)
		}
		piece, after := split(rest, room)
		reply, err := job.Summariser.Complete(ctx, route.Call{Session: job.Session, Task: "compression", Request: llm.Request{
			System:   system,
			Messages: []turn.Message{{From: turn.User, Text: "<notes>\n" + notes + "\n</notes>\n\n<transcript>\n" + piece + "</transcript>"}},
			NoCalls:  true, // so that a reply with no text is a failure
		}})
		if Overflowed(err) {
			window = min(job.Summariser.ContextWindow(ctx, 0), (Tokens(system)+Tokens(notes)+Tokens(piece))*9/10)
			continue
		}
		if err != nil {
			return "", err
		}
		if finish := reply.Message.Finish; finish == turn.FinishLength || finish == turn.FinishFiltered {
			return "", errors.New("the summary was cut off")
		}
		notes, rest = strings.TrimSpace(reply.Message.Text), after
	}
	return notes, nil
}

// Overflowed reports whether a model refused a request for its size.
func Overflowed(err error) bool {
	failure, ok := errors.AsType[*llm.Error](err)
	return ok && failure.Class == llm.Overflow
}

func transcript(messages []turn.Message) string {
	var text strings.Builder
	for _, m := range messages {
		if m.From == turn.Tool {
			m.Text = cut(m, resultBytes)
		}
		fmt.Fprintf(&text, "[%s, message %d] %s%s\n", m.From, m.ID, m.Text, strings.Repeat(" [picture]", len(m.Images)))
		for _, call := range m.Calls {
			fmt.Fprintf(&text, "calls %s %s\n", call.Name, cut(turn.Message{ID: m.ID, Text: call.Arguments}, resultBytes))
		}
	}
	return text.String()
}
