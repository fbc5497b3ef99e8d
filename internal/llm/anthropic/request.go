// Package anthropic is the Messages wire.
package anthropic

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"hermes/internal/llm"
	"hermes/internal/turn"
)

// Wire implements llm.Wire.
type Wire struct{}

type message struct {
	Role    turn.Speaker `json:"role"`
	Content []any        `json:"content"`
}

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	Source    source          `json:"source,omitzero"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   string          `json:"content,omitempty"`
	Cache     json.RawMessage `json:"cache_control,omitempty"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type,omitempty"`
	Data      string `json:"data,omitempty"`
	URL       string `json:"url,omitempty"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"input_schema"`
}

type option struct {
	Type   string `json:"type,omitempty"`
	Budget int    `json:"budget_tokens,omitempty"`
	Effort string `json:"effort,omitempty"`
}

// Address implements llm.Wire.
func (Wire) Address(endpoint llm.Endpoint, header http.Header) string {
	header.Set("Anthropic-Version", "2023-06-01")
	if endpoint.Key != "" && endpoint.Bearer {
		header.Set("Authorization", "Bearer "+endpoint.Key)
	} else if endpoint.Key != "" {
		header.Set("X-Api-Key", endpoint.Key)
	}
	if strings.HasSuffix(endpoint.PublicURL(), "/v1") {
		return "/messages"
	}
	return "/v1/messages"
}

// Fields implements llm.Wire.
func (Wire) Fields(endpoint llm.Endpoint, request llm.Request, _ []string) []llm.Field {
	maxTokens := cmp.Or(endpoint.MaxTokens, defaultMaxTokens(endpoint.Model))
	fields := []llm.Field{
		{Name: "model", Value: endpoint.Model},
		{Name: "stream", Value: true},
		{Name: "max_tokens", Value: maxTokens},
	}
	tools := make([]tool, len(request.Tools))
	for i, spec := range request.Tools {
		tools[i] = tool{spec.Name, spec.Description, llm.Schema(spec)}
	}
	if len(tools) > 0 {
		fields = append(fields, llm.Field{Name: "tools", Value: tools})
	}
	if strings.TrimSpace(request.System) != "" {
		system := llm.Field{Name: "system", Value: request.System}
		if mark := endpoint.CacheMark(); mark != nil {
			system.Value = []block{{Type: "text", Text: request.System, Cache: mark}}
		}
		fields = append(fields, system)
	}
	fields = append(fields, llm.Field{Name: "messages", Value: llm.History{}})
	fields = append(fields, thinking(endpoint, request.Messages, maxTokens)...)
	if request.NoCalls && len(tools) > 0 {
		fields = append(fields, llm.Field{Name: "tool_choice", Value: option{Type: "none"}, Optional: true})
	}
	return fields
}

// defaultMaxTokens fills in a field that this wire demands, with a value that the model allows.
func defaultMaxTokens(model string) int {
	switch {
	case strings.Contains(model, "claude-3") && !strings.Contains(model, "claude-3-7"):
		return 4096
	case strings.Contains(model, "claude"):
		return 32000
	}
	return 16384
}

func thinking(endpoint llm.Endpoint, messages []turn.Message, maxTokens int) []llm.Field {
	field := func(name string, value option) llm.Field { return llm.Field{Name: name, Value: value, Optional: true} }
	effort, budget := endpoint.Effort, 24576
	switch effort {
	case "":
		return nil
	case "none":
		return []llm.Field{field("thinking", option{Type: "disabled"})}
	case "minimal":
		effort, budget = "low", 1024
	case "low":
		budget = 4096
	case "medium":
		budget = 8192
	case "high":
		budget = 16384
	}
	if adaptive(endpoint.Model) {
		return []llm.Field{field("thinking", option{Type: "adaptive"}), field("output_config", option{Effort: effort})}
	}
	if budget = min(budget, maxTokens*3/4); budget < 1024 || beganWithoutThinking(messages) {
		return nil
	}
	return []llm.Field{field("thinking", option{Type: "enabled", Budget: budget})}
}

// adaptive reports whether model takes an effort, as Claude does from 4.6, rather than a budget.
func adaptive(model string) bool {
	model = strings.ReplaceAll(model, ".", "-")
	older := []string{"claude-3", "-4-0", "-4-1", "-4-5", "-4-2025"}
	return strings.Contains(model, "claude") && !strings.HasSuffix(model, "-4") &&
		!slices.ContainsFunc(older, func(mark string) bool { return strings.Contains(model, mark) })
}

// beganWithoutThinking reports whether a run of calls is under way that did not open with a
// thinking block. A budget cannot be switched on in the middle of one.
func beganWithoutThinking(messages []turn.Message) bool {
	without := false
	for _, m := range slices.Backward(messages) {
		if m.From != turn.Assistant {
			continue
		}
		if len(m.Calls) == 0 {
			break
		}
		if len(thinkingBlocks(m)) > 0 {
			return false
		}
		without = true
	}
	return without
}

// thinkingBlocks returns those of m's details that are this wire's and can be replayed.
func thinkingBlocks(m turn.Message) []any {
	var stored []json.RawMessage
	if len(m.Reasoning.Details) == 0 || json.Unmarshal(m.Reasoning.Details, &stored) != nil {
		return nil
	}
	var blocks []any
	for _, raw := range stored {
		var b replyBlock
		if json.Unmarshal(raw, &b) == nil && (b.Type == "thinking" || b.Type == "redacted_thinking") {
			blocks = append(blocks, raw)
		}
	}
	return blocks
}

// Encode implements llm.Wire. A side is one message; llm.Repair has put its results first.
func (Wire) Encode(side []turn.Message) []any {
	entry := message{Role: turn.User}
	for _, m := range side {
		switch m.From {
		case turn.Tool:
			entry.Content = append(entry.Content, block{Type: "tool_result", ToolUseID: m.CallID, Content: m.Text})
			continue
		case turn.Assistant:
			entry = message{Role: turn.Assistant, Content: thinkingBlocks(m)}
		}
		if m.Text != "" {
			entry.Content = append(entry.Content, block{Type: "text", Text: m.Text})
		}
		for _, image := range m.Images {
			from := source{Type: "url", URL: image.URL}
			if mediaType, data, ok := llm.InlineImage(image); ok {
				from = source{Type: "base64", MediaType: mediaType, Data: data}
			}
			entry.Content = append(entry.Content, block{Type: "image", Source: from})
		}
		for _, call := range m.Calls {
			entry.Content = append(entry.Content, block{Type: "tool_use", ID: call.ID, Name: call.Name, Input: json.RawMessage(llm.Arguments(call))})
		}
	}
	return []any{entry}
}

// Mark implements llm.Marker. A thinking block takes no mark.
func (Wire) Mark(entry any, mark json.RawMessage) (any, bool) {
	m, _ := entry.(message)
	for i, content := range slices.Backward(m.Content) {
		if last, ok := content.(block); ok {
			last.Cache = mark
			m.Content[i] = last
			return m, true
		}
	}
	return entry, false
}
