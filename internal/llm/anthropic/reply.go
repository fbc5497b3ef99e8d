package anthropic

import (
	"cmp"
	"encoding/json"
	"strings"

	"hermes/internal/llm"
	"hermes/internal/turn"
)

type event struct {
	Type    string          `json:"type"`
	Index   int             `json:"index"`
	Message reply           `json:"message"`
	Block   replyBlock      `json:"content_block"`
	Delta   replyBlock      `json:"delta"`
	Usage   usage           `json:"usage"`
	Error   json.RawMessage `json:"error"`
}

type reply struct {
	Content    []replyBlock    `json:"content"`
	StopReason string          `json:"stop_reason"`
	Usage      usage           `json:"usage"`
	Error      json.RawMessage `json:"error"`
}

// replyBlock is a content block or a delta.
type replyBlock struct {
	Type        string          `json:"type"`
	Text        string          `json:"text"`
	Thinking    string          `json:"thinking"`
	Signature   string          `json:"signature"`
	Data        string          `json:"data"`
	ID          string          `json:"id"`
	Name        string          `json:"name"`
	Input       json.RawMessage `json:"input"`
	PartialJSON string          `json:"partial_json"`
	StopReason  string          `json:"stop_reason"`
}

type usage struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	Details    struct {
		Thinking int `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

// thought is a thinking block while it arrives.
type thought struct {
	text, signature strings.Builder
	redacted        string
}

func (t *thought) encode() json.RawMessage {
	var stored struct {
		Type      string  `json:"type"`
		Thinking  *string `json:"thinking,omitempty"`
		Signature *string `json:"signature,omitempty"`
		Data      string  `json:"data,omitempty"`
	}
	if stored.Type, stored.Data = "redacted_thinking", t.redacted; t.redacted == "" {
		stored.Type, stored.Thinking, stored.Signature = "thinking", new(t.text.String()), new(t.signature.String())
	}
	encoded, _ := json.Marshal(stored) // strings always encode
	return encoded
}

type decoder struct {
	draft    *llm.Draft
	calls    map[int]*llm.DraftCall
	thinking map[int]*thought
	thoughts []*thought
}

// Decoder implements llm.Wire.
func (Wire) Decoder(draft *llm.Draft) llm.Decoder {
	return &decoder{draft: draft, calls: map[int]*llm.DraftCall{}, thinking: map[int]*thought{}}
}

func (d *decoder) Event(data []byte) (bool, error) {
	if string(data) == "[DONE]" { // a relay's habit
		return true, nil
	}
	var e event
	if err := json.Unmarshal(data, &e); err != nil {
		return false, err
	}
	if llm.Present(e.Error) {
		return false, llm.ServerError(data)
	}
	switch e.Type {
	case "message_start":
		d.count(e.Message.Usage)
	case "content_block_start":
		d.start(e.Index, e.Block)
	case "content_block_delta":
		d.add(e.Index, e.Delta)
	case "message_delta":
		d.count(e.Usage)
		if e.Delta.StopReason != "" {
			d.finish(e.Delta.StopReason)
		}
	case "message_stop":
		if d.draft.Finish == "" {
			d.finish("")
		}
		return true, nil
	}
	return false, nil
}

func (d *decoder) Whole(data []byte) error {
	var r reply
	if err := json.Unmarshal(data, &r); err != nil {
		return err
	}
	if llm.Present(r.Error) {
		return llm.ServerError(data)
	}
	d.count(r.Usage)
	for i, block := range r.Content {
		d.start(i, block)
	}
	if r.Content != nil || r.StopReason != "" {
		d.finish(r.StopReason)
	}
	return nil
}

func (d *decoder) start(index int, block replyBlock) {
	switch block.Type {
	case "tool_use":
		d.calls[index] = d.draft.AddCall(block.ID, block.Name)
		if llm.Present(block.Input) {
			block.PartialJSON = string(block.Input)
		}
	case "thinking", "redacted_thinking":
		d.draft.Count(len(block.Type) + len(block.Data))
		d.thinking[index] = &thought{redacted: block.Data}
		d.thoughts = append(d.thoughts, d.thinking[index])
	}
	d.add(index, block)
}

func (d *decoder) add(index int, piece replyBlock) {
	d.draft.AddReasoning(piece.Thinking)
	d.draft.AddText(piece.Text)
	if call := d.calls[index]; call != nil {
		d.draft.AddArguments(call, piece.PartialJSON)
	}
	if thought := d.thinking[index]; thought != nil {
		d.draft.Count(len(piece.Signature))
		thought.text.WriteString(piece.Thinking)
		thought.signature.WriteString(piece.Signature)
	}
}

// count takes the counts that an event has; they are totals so far.
func (d *decoder) count(u usage) {
	old := d.draft.Usage
	d.draft.Usage = turn.Usage{
		Input: cmp.Or(u.Input, old.Input), Output: cmp.Or(u.Output, old.Output), Reasoning: cmp.Or(u.Details.Thinking, old.Reasoning),
		CacheRead: cmp.Or(u.CacheRead, old.CacheRead), CacheWrite: cmp.Or(u.CacheWrite, old.CacheWrite),
	}
}

func (d *decoder) finish(reason string) {
	for _, thought := range d.thoughts {
		d.draft.Details = append(d.draft.Details, thought.encode())
	}
	d.thoughts = nil
	switch reason {
	case "max_tokens", "model_context_window_exceeded":
		d.draft.Finish = turn.FinishLength
	case "refusal":
		d.draft.Finish = turn.FinishFiltered
	default:
		d.draft.Finish = turn.FinishStop
	}
}
