package llm

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"hermes/internal/turn"
)

// Draft is a reply while it arrives. A Decoder fills it in.
type Draft struct {
	Emit turn.Emit // may be nil
	// ThinksFirst says that replies open inside a <think> block whose opening tag was in the prompt.
	// Text is then held back until the block closes. Message updates it for the next reply.
	ThinksFirst bool

	Finish  turn.Finish // blank until the server has said that the reply is complete
	Usage   turn.Usage
	Billed  bool // the provider named Usage.Cost
	Calls   []*DraftCall
	Echo    bool
	Details []json.RawMessage
	Items   []json.RawMessage
	Server  string // the server's own mark, if it sent one

	text      strings.Builder
	reasoning strings.Builder
	think     thinkFilter
	size      int
}

// DraftCall is a tool call while it arrives.
type DraftCall struct {
	ID, Name  string
	Arguments strings.Builder
	Extra     json.RawMessage
}

// Size is about how many bytes the reply holds.
func (d *Draft) Size() int { return d.size - callWeight*len(d.Calls) }

// AddText adds the next piece of the content, which may hold inline reasoning.
func (d *Draft) AddText(piece string) {
	d.Count(len(piece))
	d.filter(piece)
}

// AddReasoning adds the next piece of reasoning that came apart from the content.
func (d *Draft) AddReasoning(piece string) {
	d.Count(len(piece))
	d.keepReasoning(piece)
}

// AddCall starts a call.
func (d *Draft) AddCall(id, name string) *DraftCall {
	d.Count(len(id) + len(name) + callWeight)
	call := &DraftCall{ID: id, Name: name}
	d.Calls = append(d.Calls, call)
	return call
}

// callWeight is what a call counts for besides its text: it keeps a reply to about a thousand calls.
const callWeight = MaxReply / 1024

// AddArguments adds the next piece of a call's arguments.
func (d *Draft) AddArguments(call *DraftCall, piece string) {
	d.Count(len(piece))
	call.Arguments.WriteString(piece)
}

// Count records n bytes of progress toward MaxReply.
func (d *Draft) Count(n int) { d.size += n }

func (d *Draft) keepReasoning(piece string) {
	d.reasoning.WriteString(piece)
	d.emit(turn.EventReasoning, piece)
}

func (d *Draft) emit(kind turn.EventKind, text string) {
	if d.Emit != nil && text != "" {
		d.Emit(turn.Event{Kind: kind, Text: text})
	}
}

// Partial returns what was said before the caller stopped the reply.
func (d *Draft) Partial(model string) turn.Message {
	m := turn.Message{From: turn.Assistant, Model: model, Time: time.Now(), Finish: turn.FinishInterrupted}
	if !d.holding() {
		m.Text = strings.TrimSpace(d.text.String())
	}
	return m
}

// Message returns the finished reply, with call ids that history does not use yet.
func (d *Draft) Message(model string, history []turn.Message) turn.Message {
	d.flush()
	m := turn.Message{
		From: turn.Assistant, Model: model, Time: time.Now(), Finish: d.Finish,
		Text: strings.TrimRight(d.text.String(), " \t\r\n"),
		Reasoning: turn.Reasoning{
			Text: d.reasoning.String(), Echo: d.Echo, Details: jsonArray(d.Details), Items: jsonArray(d.Items),
		},
	}
	for i, call := range d.Calls {
		arguments := call.Arguments.String()
		if blank(arguments) {
			arguments = "{}"
			if d.Finish == turn.FinishLength && i == len(d.Calls)-1 {
				arguments = "{" // cut off before they began, which must not pass for having none
			}
		}
		id, extra := call.ID, call.Extra
		for _, part := range splitArguments(arguments) {
			m.Calls = append(m.Calls, turn.ToolCall{ID: id, Name: call.Name, Arguments: part, Extra: extra})
			id, extra = "", nil
		}
	}
	mintIDs(m.Calls, history)
	switch {
	case len(m.Calls) > 0 && m.Finish == turn.FinishStop:
		m.Finish = turn.FinishToolCalls
	case len(m.Calls) == 0 && m.Finish == turn.FinishToolCalls:
		m.Finish = turn.FinishStop
	}
	return m
}

// splitArguments parts objects that a server ran together. An empty object or an exact repeat
// among them is the server's placeholder or echo, not one more call.
func splitArguments(arguments string) []string {
	var parts []string
	decoder := json.NewDecoder(strings.NewReader(arguments))
	for rest := strings.TrimSpace(arguments); rest != ""; rest = strings.TrimSpace(arguments[decoder.InputOffset():]) {
		var object json.RawMessage
		if rest[0] != '{' {
			return []string{arguments}
		}
		if decoder.Decode(&object) != nil {
			return append(parts, rest)
		}
		if part := string(object); part != "{}" && (len(parts) == 0 || parts[len(parts)-1] != part) {
			parts = append(parts, part)
		}
	}
	if len(parts) == 0 {
		return []string{"{}"}
	}
	return parts
}

func mintIDs(calls []turn.ToolCall, history []turn.Message) {
	free := make(map[string]bool, len(calls))
	for _, call := range calls {
		free[call.ID] = !blank(call.ID)
	}
	for i := range history {
		for _, call := range history[i].Calls {
			delete(free, call.ID)
		}
	}
	for i, call := range calls {
		if !free[call.ID] {
			calls[i].ID = "call_" + rand.Text()
		}
		delete(free, call.ID)
	}
}

func jsonArray(elements []json.RawMessage) json.RawMessage {
	var array json.RawMessage
	separator := byte('[')
	for _, element := range elements {
		array = append(append(array, separator), element...)
		separator = ','
	}
	if array == nil {
		return nil
	}
	return append(array, ']')
}
