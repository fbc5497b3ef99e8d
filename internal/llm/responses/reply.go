package responses

import (
	"encoding/json"
	"strings"

	"hermes/internal/llm"
	"hermes/internal/turn"
)

type event struct {
	Type     string          `json:"type"`
	Delta    json.RawMessage `json:"delta"`
	Item     json.RawMessage `json:"item"`
	Response response        `json:"response"`
	Error    json.RawMessage `json:"error"`
}

type response struct {
	Status     string            `json:"status"`
	Output     []json.RawMessage `json:"output"`
	Error      json.RawMessage   `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input        int `json:"input_tokens"`
		Output       int `json:"output_tokens"`
		InputDetails struct {
			Cached int `json:"cached_tokens"`
		} `json:"input_tokens_details"`
		OutputDetails struct {
			Reasoning int `json:"reasoning_tokens"`
		} `json:"output_tokens_details"`
	} `json:"usage"`
}

type outputItem struct {
	Type      string `json:"type"`
	Content   []part `json:"content"`
	Summary   []part `json:"summary"`
	Encrypted string `json:"encrypted_content"`
	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// decoder shows deltas as they come, but takes calls and signed reasoning only from finished items.
type decoder struct {
	draft              *llm.Draft
	finished           []json.RawMessage
	gotText, gotReason bool
}

// Decoder implements llm.Wire.
func (Wire) Decoder(draft *llm.Draft) llm.Decoder { return &decoder{draft: draft} }

func (d *decoder) Event(data []byte) (bool, error) {
	if string(data) == "[DONE]" { // a relay's habit
		return true, nil
	}
	var e event
	if err := json.Unmarshal(data, &e); err != nil {
		return false, err
	}
	if e.Type == "error" || llm.Present(e.Error) {
		return false, llm.ServerError(data)
	}
	var delta string
	if len(e.Delta) > 0 {
		_ = json.Unmarshal(e.Delta, &delta) // events that we ignore have deltas of other types
	}
	switch kind := strings.TrimPrefix(e.Type, "response."); kind {
	case "output_text.delta", "refusal.delta":
		d.gotText = true
		d.draft.AddText(delta)
	case "reasoning_summary_text.delta", "reasoning_text.delta":
		d.gotReason = true
		d.draft.AddReasoning(delta)
	case "function_call_arguments.delta":
		d.draft.Count(len(delta))
	case "output_item.added":
		var added outputItem
		if d.gotText && json.Unmarshal(e.Item, &added) == nil && added.Type == "message" {
			d.draft.AddText("\n\n")
		}
	case "output_item.done":
		d.draft.Count(len(e.Item))
		d.finished = append(d.finished, e.Item)
	case "completed", "incomplete", "failed":
		e.Response.Status = kind
		return true, d.finish(e.Response)
	}
	return false, nil
}

func (d *decoder) Whole(data []byte) error {
	var r response
	if err := json.Unmarshal(data, &r); err != nil {
		return err
	}
	if r.Status == "" && r.Output == nil && !llm.Present(r.Error) {
		return nil
	}
	return d.finish(r)
}

func (d *decoder) finish(r response) error {
	cached := r.Usage.InputDetails.Cached
	d.draft.Usage = turn.Usage{Input: max(0, r.Usage.Input-cached), CacheRead: cached, Output: r.Usage.Output, Reasoning: r.Usage.OutputDetails.Reasoning}
	if llm.Present(r.Error) {
		return llm.ServerError(r.Error)
	}
	if r.Status == "failed" || r.Status == "cancelled" {
		return llm.ServerError("the response has the status " + r.Status)
	}
	if len(r.Output) == 0 { // some servers do not repeat the items at the end
		r.Output = d.finished
	}
	for _, raw := range r.Output {
		if err := d.take(raw); err != nil {
			return err
		}
	}
	switch {
	case r.Status != "incomplete":
		d.draft.Finish = turn.FinishStop
	case r.Incomplete.Reason == "content_filter":
		d.draft.Finish = turn.FinishFiltered
	default:
		d.draft.Finish = turn.FinishLength
	}
	return nil
}

func (d *decoder) take(raw json.RawMessage) error {
	var out outputItem
	if err := json.Unmarshal(raw, &out); err != nil {
		return err
	}
	for _, part := range append(out.Summary, out.Content...) {
		if out.Type == "message" && !d.gotText {
			d.draft.AddText(part.Text + part.Refusal)
		} else if out.Type == "reasoning" && !d.gotReason {
			d.draft.AddReasoning(part.Text)
		}
	}
	if out.Type == "function_call" {
		d.draft.AddArguments(d.draft.AddCall(out.CallID, out.Name), out.Arguments)
	} else if out.Type == "reasoning" && out.Encrypted != "" {
		d.draft.Items = append(d.draft.Items, raw)
	}
	return nil
}
