// Package responses is OpenAI's Responses wire, used without server-side state.
package responses

import (
	"encoding/json"
	"net/http"

	"hermes/internal/llm"
	"hermes/internal/turn"
)

// Wire implements llm.Wire.
type Wire struct{}

type item struct {
	Type      string       `json:"type"`
	Role      turn.Speaker `json:"role,omitempty"`
	Content   []part       `json:"content,omitempty"`
	CallID    string       `json:"call_id,omitempty"`
	Name      string       `json:"name,omitempty"`
	Arguments string       `json:"arguments,omitempty"`
	Output    string       `json:"output,omitempty"`
}

type part struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Refusal  string `json:"refusal,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	Detail   string `json:"detail,omitempty"`
}

// reasoningItem has no id: with store off, the server would look an id up and fail.
type reasoningItem struct {
	Type      string            `json:"type"`
	Summary   []json.RawMessage `json:"summary"`
	Encrypted string            `json:"encrypted_content"`
}

type tool struct {
	Type string `json:"type"`
	turn.ToolSpec
	Strict bool `json:"strict"` // on by default, which would make every parameter required
}

type reasoning struct {
	Effort string `json:"effort"`
}

// Address implements llm.Wire.
func (Wire) Address(endpoint llm.Endpoint, header http.Header) string {
	if endpoint.Key != "" {
		header.Set("Authorization", "Bearer "+endpoint.Key)
	}
	return "/responses"
}

// Fields implements llm.Wire.
func (Wire) Fields(endpoint llm.Endpoint, request llm.Request, _ []string) []llm.Field {
	fields := []llm.Field{
		{Name: "model", Value: endpoint.Model},
		{Name: "stream", Value: true},
		{Name: "store", Value: false},
		{Name: "include", Value: []string{"reasoning.encrypted_content"}, Optional: true},
	}
	if endpoint.MaxTokens > 0 {
		fields = append(fields, llm.Field{Name: "max_output_tokens", Value: endpoint.MaxTokens})
	}
	if endpoint.Effort != "" {
		fields = append(fields, llm.Field{Name: "reasoning", Value: reasoning{endpoint.Effort}, Optional: true})
	}
	tools := make([]tool, len(request.Tools))
	for i, spec := range request.Tools {
		spec.Parameters = llm.Schema(spec)
		tools[i] = tool{Type: "function", ToolSpec: spec}
	}
	if len(tools) > 0 {
		fields = append(fields, llm.Field{Name: "tools", Value: tools})
	}
	if request.System != "" {
		fields = append(fields, llm.Field{Name: "instructions", Value: request.System})
	}
	fields = append(fields, llm.Field{Name: "input", Value: llm.History{}})
	if request.NoCalls && len(tools) > 0 {
		fields = append(fields, llm.Field{Name: "tool_choice", Value: "none", Optional: true})
	}
	return fields
}

// Encode implements llm.Wire.
func (Wire) Encode(side []turn.Message) []any {
	var items []any
	for _, m := range side {
		if m.From == turn.Tool {
			items = append(items, item{Type: "function_call_output", CallID: m.CallID, Output: m.Text})
			continue
		}
		var thoughts []reasoningItem
		_ = json.Unmarshal(m.Reasoning.Items, &thoughts) // what cannot be read cannot be replayed
		for _, thought := range thoughts {
			if thought.Type == "reasoning" && thought.Encrypted != "" {
				thought.Summary = append([]json.RawMessage{}, thought.Summary...) // required, even if empty
				items = append(items, thought)
			}
		}
		if parts := content(m); len(parts) > 0 {
			items = append(items, item{Type: "message", Role: m.From, Content: parts})
		}
		for _, call := range m.Calls {
			items = append(items, item{Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: llm.Arguments(call)})
		}
	}
	return items
}

func content(m turn.Message) []part {
	var parts []part
	if m.Text != "" && m.From == turn.Assistant {
		parts = append(parts, part{Type: "output_text", Text: m.Text})
	} else if m.Text != "" {
		parts = append(parts, part{Type: "input_text", Text: m.Text})
	}
	for _, image := range m.Images {
		parts = append(parts, part{Type: "input_image", ImageURL: image.URL, Detail: "auto"})
	}
	return parts
}
