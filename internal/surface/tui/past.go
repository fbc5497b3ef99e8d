package tui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"hermes/internal/turn"
)

// later is an entry that is made only if it is drawn, as few of a long session's are.
type later func() entry

func (l later) draw(c canvas) []row { return l().draw(c) }

// recall turns a stored transcript into entries. Another program may have stored it, so it is masked again.
func recall(messages []turn.Message, mask func(string) string) (items []*item) {
	add := func(build later) { items = append(items, &item{entry: build}) }
	calls := map[string]turn.ToolCall{}
	for _, message := range messages {
		switch message.From {
		case turn.User:
			add(func() entry {
				typed, _, _ := strings.Cut(message.Text, "\n\n--- Attached Context ---")
				return said{mask(typed), len(message.Images)}
			})
		case turn.Assistant:
			if message.Reasoning.Text != "" {
				add(func() entry { return thought{text: mask(message.Reasoning.Text)} })
			}
			if message.Text != "" {
				add(func() entry { return prose(mask(message.Text)) })
			}
			for _, call := range message.Calls {
				calls[call.ID] = call
			}
		case turn.Tool:
			call := calls[message.CallID]
			add(func() entry { return storedCard(call, message, mask) })
		}
	}
	return items
}

func storedCard(call turn.ToolCall, message turn.Message, mask func(string) string) *card {
	var args struct{ Command, Code, Pattern, Path, Query, Question, Name, Action string }
	_ = json.Unmarshal([]byte(call.Arguments), &args) // what cannot be read is not shown
	result := parseResult(message.Text)
	if result.Error == "" && result.ExitCode != 0 {
		result.Error = fmt.Sprint("exit code ", result.ExitCode)
	}
	return &card{
		name:    cmp.Or(message.ToolName, call.Name),
		summary: mask(cmp.Or(args.Command, args.Code, args.Pattern, args.Path, args.Query, args.Question, args.Name, args.Action)),
		output:  mask(cmp.Or(result.Output, result.Answer, result.Diff)), failure: mask(result.Error), plan: result.Todos,
	}
}
