package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"hermes/internal/llm"
	"hermes/internal/turn"
)

// completion is a chunk of a stream or a whole reply.
type completion struct {
	Choices []struct {
		Delta   delta           `json:"delta"`
		Message delta           `json:"message"`
		Finish  string          `json:"finish_reason"`
		Usage   *usage          `json:"usage"` // where Kimi puts it
		Error   json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage       *usage          `json:"usage"`
	Error       json.RawMessage `json:"error"`
	Object      string          `json:"object"`
	Fingerprint string          `json:"system_fingerprint"`
}

type delta struct {
	Content          text              `json:"content"`
	Refusal          string            `json:"refusal"`
	ReasoningContent string            `json:"reasoning_content"`
	Reasoning        text              `json:"reasoning"`
	Details          []json.RawMessage `json:"reasoning_details"`
	Calls            []callDelta       `json:"tool_calls"`
}

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content"`
}

// text is a string, or the text of a list of parts.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
	}
	var parts []part
	err := json.Unmarshal(data, &parts)
	var joined strings.Builder
	for _, part := range parts {
		joined.WriteString(part.Text)
	}
	*t = text(joined.String())
	return err
}

// arguments is a string of JSON, or the object itself as some local servers send it.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		*a = arguments(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(a))
}

type usage struct {
	Prompt        int              `json:"prompt_tokens"`
	Completion    int              `json:"completion_tokens"`
	Total         int              `json:"total_tokens"`
	DeepSeekHit   int              `json:"prompt_cache_hit_tokens"`
	Cost          *json.RawMessage `json:"cost"` // dollars at OpenRouter; other shapes elsewhere
	KimiHit       int              `json:"cached_tokens"`
	PromptDetails struct {
		Read  int `json:"cached_tokens"`
		Write int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

func (u *usage) neutral() turn.Usage {
	read, write := cmp.Or(u.PromptDetails.Read, u.DeepSeekHit, u.KimiHit), u.PromptDetails.Write
	return turn.Usage{
		Input: max(0, u.Prompt-read-write), CacheRead: read, CacheWrite: write,
		Output:    max(u.Completion, u.Total-u.Prompt), // Gemini and xAI count reasoning only in the total
		Reasoning: u.CompletionDetails.Reasoning,
	}
}

type decoder struct {
	draft   *llm.Draft
	indexes []int // of draft.Calls, as the server numbered them
	details details
}

// Decoder implements llm.Wire.
func (Wire) Decoder(draft *llm.Draft) llm.Decoder { return &decoder{draft: draft} }

func (d *decoder) Event(data []byte) (bool, error) {
	if strings.TrimSpace(string(data)) == "[DONE]" {
		d.finish("")
		return true, nil
	}
	return false, d.read(data, false)
}

func (d *decoder) Whole(data []byte) error { return d.read(data, true) }

func (d *decoder) read(data []byte, whole bool) error {
	var reply completion
	if err := json.Unmarshal(data, &reply); err != nil {
		return err
	}
	d.draft.Server = cmp.Or(reply.Fingerprint, d.draft.Server)
	if reply.Usage != nil {
		d.draft.Usage = reply.Usage.neutral()
		d.draft.Billed = reply.Usage.Cost != nil && json.Unmarshal(*reply.Usage.Cost, &d.draft.Usage.Cost) == nil
	}
	if llm.Present(reply.Error) || reply.Object == "error" {
		return llm.ServerError(data)
	}
	if len(reply.Choices) == 0 {
		return nil
	}
	choice := reply.Choices[0]
	if choice.Usage != nil {
		d.draft.Usage = choice.Usage.neutral()
	}
	if llm.Present(choice.Error) {
		return llm.ServerError(choice.Error)
	}
	if choice.Finish == "error" || choice.Finish == "network_error" || choice.Finish == "insufficient_system_resource" {
		return llm.ServerError("the reply ended with finish_reason " + choice.Finish)
	}
	if whole {
		for i := range choice.Message.Calls {
			choice.Message.Calls[i].Index = &i
		}
		choice.Delta = choice.Message
	}
	d.add(choice.Delta)
	if whole || choice.Finish != "" {
		d.finish(choice.Finish)
	}
	return nil
}

func (d *decoder) add(piece delta) {
	if piece.ReasoningContent != "" {
		d.draft.Echo = true
		piece.Reasoning = text(piece.ReasoningContent)
	}
	d.draft.AddReasoning(string(piece.Reasoning))
	for _, detail := range piece.Details {
		d.draft.Count(d.details.add(detail))
	}
	d.draft.AddText(string(piece.Content) + piece.Refusal)
	for _, piece := range piece.Calls {
		if piece.ID == "" && piece.Function.Name == "" && piece.Function.Arguments == "" && !llm.Present(piece.Extra) {
			continue
		}
		call := d.callFor(piece)
		d.draft.AddArguments(call, string(piece.Function.Arguments))
		if llm.Present(piece.Extra) {
			call.Extra = piece.Extra
		}
	}
}

// callFor finds or starts the call that piece belongs to. Servers omit and reuse both ids and indexes.
func (d *decoder) callFor(piece callDelta) *llm.DraftCall {
	index, name := -1, piece.Function.Name
	if piece.Index != nil {
		index = *piece.Index
	}
	var call *llm.DraftCall
	for i, candidate := range slices.Backward(d.draft.Calls) {
		if index >= 0 && d.indexes[i] != index {
			continue
		}
		if call == nil || candidate.ID == piece.ID {
			call = candidate
		}
		if piece.ID == "" || candidate.ID == piece.ID {
			break
		}
	}
	another := call != nil && name != "" && call.Name != "" && (name != call.Name || piece.ID != "" && piece.ID != call.ID)
	if call == nil || another {
		d.indexes = append(d.indexes, index)
		return d.draft.AddCall(piece.ID, name)
	}
	call.ID, call.Name = cmp.Or(call.ID, piece.ID), cmp.Or(call.Name, name)
	return call
}

func (d *decoder) finish(reason string) {
	d.draft.Details = d.details.list()
	switch reason {
	case "length", "max_tokens":
		d.draft.Finish = turn.FinishLength
	case "content_filter", "sensitive":
		d.draft.Finish = turn.FinishFiltered
	default:
		d.draft.Finish = cmp.Or(d.draft.Finish, turn.FinishStop)
	}
}
