package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"hermes/internal/turn"
)

const (
	maxOutput    = 16 << 10 // bytes of a tool's output on a card
	maxDiffLines = 400
	maxText      = 200_000 // characters of a message
)

type entryKind int

const (
	said     entryKind = iota // by the user
	reply                     // the model's Markdown
	thought                   // its reasoning
	toolCall                  // a card
	printout                  // a command's answer
	notice
	failure
	asked
)

// entry is one item of a transcript, stored or live. Its texts are masked.
type entry struct {
	kind    entryKind
	id      string
	version int64
	text    string

	message  int64 // the stored one that it comes from, if any
	pictures int   // of that message
	files    []string

	card     card
	question question
}

// card is a tool call.
type card struct {
	callID, name, host, summary string
	output, failure, diff       string
	plan                        []step
	took                        time.Duration
	running                     bool
}

type step struct{ Content, Status string }

// settle fills a card from a result, which is mostly JSON with hints after it.
func (c *card) settle(result string, mask func(string) string) {
	var parts struct {
		Output, Content *string
		Error, Diff     string
		Answer          string `json:"user_response"`
		ExitCode        int    `json:"exit_code"`
		Todos           []step
	}
	_ = json.NewDecoder(strings.NewReader(result)).Decode(&parts) // what does not fit is shown as it is
	if text := cmp.Or(parts.Output, parts.Content); text != nil {
		result = *text
	} else if parts.Error+parts.Diff+parts.Answer+c.diff != "" || parts.Todos != nil {
		result = parts.Answer
	}
	if parts.Error == "" && parts.ExitCode != 0 {
		parts.Error = fmt.Sprint("exit code ", parts.ExitCode)
	}
	if c.failure = mask(cmp.Or(c.failure, parts.Error)); c.failure != "" {
		c.diff = ""
	}
	c.output, c.diff, c.running = tail(mask(result)), mask(cmp.Or(c.diff, parts.Diff)), false
	for _, s := range parts.Todos {
		c.plan = append(c.plan, step{mask(s.Content), s.Status})
	}
}

func tail(text string) string {
	if len(text) <= maxOutput {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-maxOutput:], "")
}

func diffOf(changes ...turn.FileChange) (diff string) {
	for _, change := range changes {
		diff += udiff.Unified(change.Path, change.Path, change.Before, change.After)
	}
	return diff
}

type diffLine struct{ look, text string }

// diffLines reads a unified diff.
func diffLines(diff string) (lines []diffLine) {
	all := strings.SplitN(strings.TrimSuffix(diff, "\n"), "\n", maxDiffLines+1)
	for i := 0; i < len(all); i++ {
		switch line := clip(all[i], 2000); {
		case i == maxDiffLines:
			lines = append(lines, diffLine{"hunk", "…"})
		case strings.HasPrefix(line, "--- ") && i+2 < len(all) && strings.HasPrefix(all[i+1], "+++ ") && strings.HasPrefix(all[i+2], "@@"):
			i++
			lines = append(lines, diffLine{"file", all[i][4:]})
		default:
			look := map[byte]string{'+': "added", '-': "removed", '@': "hunk", '\\': "hunk"}[(line + " ")[0]]
			lines = append(lines, diffLine{look, line})
		}
	}
	return lines
}

// storedCard guesses at a call's summary, which is not kept.
func storedCard(call turn.ToolCall, mask func(string) string) card {
	var args struct{ Command, Code, Pattern, Path, Query, Question, Name, Action, Content string }
	_ = json.Unmarshal([]byte(call.Arguments), &args) // what cannot be read is not shown
	c := card{name: call.Name, summary: mask(cmp.Or(args.Command, args.Code, args.Pattern, args.Path, args.Query, args.Question, args.Name, args.Action))}
	if call.Name == "write_file" {
		c.diff = mask(diffOf(turn.FileChange{Path: args.Path, After: args.Content}))
	}
	return c
}

// recall turns stored messages into entries.
func recall(messages []turn.Message, mask func(string) string) (entries []entry) {
	cards := map[string]int{}
	for _, m := range messages {
		add := func(e entry) {
			e.id, e.message = fmt.Sprintf("m%d-%d", m.ID, len(entries)), m.ID
			entries = append(entries, e)
		}
		switch m.From {
		case turn.User:
			typed, _, _ := strings.Cut(m.Text, "\n\n--- Attached Context ---")
			add(entry{kind: said, text: mask(typed), pictures: len(m.Images)})
		case turn.Assistant:
			if m.Reasoning.Text != "" {
				add(entry{kind: thought, text: mask(m.Reasoning.Text)})
			}
			if strings.TrimSpace(m.Text) != "" {
				add(entry{kind: reply, text: mask(m.Text)})
			}
			for _, call := range m.Calls {
				cards[call.ID] = len(entries)
				add(entry{kind: toolCall, card: storedCard(call, mask)})
			}
		case turn.Tool:
			at, called := cards[m.CallID]
			if delete(cards, m.CallID); !called {
				at = len(entries)
				add(entry{kind: toolCall, card: card{name: m.ToolName}})
			}
			entries[at].message = m.ID
			entries[at].card.settle(m.Text, mask)
		}
	}
	return entries
}
