// Package openai is the chat completions wire, which most providers and local servers speak.
package openai

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"

	"hermes/internal/llm"
	"hermes/internal/turn"
)

// Wire implements llm.Wire.
type Wire struct{}

type message struct {
	Role      turn.Speaker    `json:"role"`
	Content   any             `json:"content"` // a string, parts, or null beside calls
	Reasoning string          `json:"reasoning_content,omitempty"`
	Details   json.RawMessage `json:"reasoning_details,omitempty"`
	Calls     []toolCall      `json:"tool_calls,omitempty"`
	CallID    string          `json:"tool_call_id,omitempty"`
}

type part struct {
	Type  string          `json:"type"`
	Text  string          `json:"text,omitempty"`
	Image imageURL        `json:"image_url,omitzero"`
	Cache json.RawMessage `json:"cache_control,omitempty"`
}

type imageURL struct {
	URL string `json:"url"`
}

type toolCall struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Function function        `json:"function"`
	Extra    json.RawMessage `json:"extra_content,omitempty"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type tool struct {
	Type     string        `json:"type"`
	Function turn.ToolSpec `json:"function"`
}

type reasoning struct {
	Effort string `json:"effort"`
}

// Address implements llm.Wire.
func (Wire) Address(endpoint llm.Endpoint, header http.Header) string {
	if endpoint.Key != "" {
		header.Set("Authorization", "Bearer "+endpoint.Key)
	}
	return "/chat/completions"
}

// Fields implements llm.Wire.
func (w Wire) Fields(endpoint llm.Endpoint, request llm.Request, refused []string) []llm.Field {
	fields := []llm.Field{
		{Name: "model", Value: endpoint.Model},
		{Name: "stream", Value: true},
		{Name: "stream_options", Value: json.RawMessage(`{"include_usage":true}`), Optional: true},
	}
	if endpoint.MaxTokens > 0 {
		// OpenAI's reasoning models take only the newer name, and many other servers only the older.
		if slices.Contains(refused, "max_tokens") {
			fields = append(fields, llm.Field{Name: "max_completion_tokens", Value: endpoint.MaxTokens})
		} else {
			fields = append(fields, llm.Field{Name: "max_tokens", Value: endpoint.MaxTokens})
		}
	}
	if endpoint.Effort != "" && endpoint.Provider == "openrouter" {
		fields = append(fields, llm.Field{Name: "reasoning", Value: reasoning{endpoint.Effort}, Optional: true})
	} else if endpoint.Effort != "" {
		fields = append(fields, llm.Field{Name: "reasoning_effort", Value: endpoint.Effort, Optional: true})
	}
	tools := make([]tool, len(request.Tools))
	for i, spec := range request.Tools {
		spec.Parameters = llm.Schema(spec)
		tools[i] = tool{"function", spec}
	}
	if len(tools) > 0 {
		fields = append(fields, llm.Field{Name: "tools", Value: tools})
	}
	var history llm.History
	if request.System != "" {
		history.Head = message{Role: "system", Content: request.System}
		if mark := endpoint.CacheMark(); mark != nil {
			history.Head, _ = w.Mark(history.Head, mark)
		}
	}
	fields = append(fields, llm.Field{Name: "messages", Value: history})
	if request.NoCalls && len(tools) > 0 {
		fields = append(fields, llm.Field{Name: "tool_choice", Value: "none", Optional: true})
	}
	return fields
}

// Encode implements llm.Wire.
func (Wire) Encode(side []turn.Message) []any {
	entries := make([]any, len(side))
	for i, m := range side {
		entry := message{Role: m.From, Content: content(m), CallID: m.CallID, Reasoning: m.Reasoning.Text}
		// Details may also hold Anthropic's blocks, which mean nothing on this wire.
		if details := m.Reasoning.Details; bytes.Contains(details, []byte(`"reasoning.`)) && json.Valid(details) {
			entry.Details = details
		}
		for _, call := range m.Calls {
			if !json.Valid(call.Extra) {
				call.Extra = nil
			}
			entry.Calls = append(entry.Calls, toolCall{call.ID, "function", function{call.Name, llm.Arguments(call)}, call.Extra})
		}
		entries[i] = entry
	}
	return entries
}

func content(m turn.Message) any {
	if len(m.Images) == 0 {
		if m.Text == "" {
			return nil
		}
		return m.Text
	}
	var parts []part
	if m.Text != "" {
		parts = append(parts, part{Type: "text", Text: m.Text})
	}
	for _, image := range m.Images {
		parts = append(parts, part{Type: "image_url", Image: imageURL(image)})
	}
	return parts
}

// Mark implements llm.Marker, in the form that OpenRouter takes: on a part that holds text.
func (Wire) Mark(entry any, mark json.RawMessage) (any, bool) {
	m, _ := entry.(message)
	parts, _ := m.Content.([]part)
	if text, isText := m.Content.(string); isText {
		parts = []part{{Type: "text", Text: text}}
	}
	if len(parts) == 0 || parts[0].Type != "text" {
		return entry, false
	}
	parts[0].Cache, m.Content = mark, parts
	return m, true
}
