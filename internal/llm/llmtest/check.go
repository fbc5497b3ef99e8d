package llmtest

import (
	"encoding/json"
	"slices"
	"strings"

	"hermes/internal/turn"
)

func legal(name string, limit int) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= limit && strings.Trim(name, allowed) == ""
}

func isObject(data []byte) bool {
	return json.Valid(data) && strings.TrimSpace(string(data))[0] == '{'
}

func (p *parser) checkTools(b body) {
	if p.Model == "" {
		p.refuse("model: field required")
	}
	if len(b.Tools) == 0 && (b.ToolChoice != nil || b.Tools != nil && p.Wire == Chat) {
		p.refuse("tools: must not be empty, and tool_choice needs it")
	}
	for i, t := range b.Tools {
		spec := t.ToolSpec
		switch p.Wire {
		case Chat:
			spec = t.Function
		case Messages:
			spec.Parameters = t.Schema
		}
		if !legal(spec.Name, 64) || slices.Contains(p.Tools, spec.Name) || !isObject(spec.Parameters) {
			p.refuse("tools.%d: %q needs a unique name matching ^[a-zA-Z0-9_-]{1,64}$, and a schema", i, spec.Name)
		}
		p.Tools = append(p.Tools, spec.Name)
	}
}

// checkHistory applies the rules that the wires share, and fills in each result's ToolName.
func (p *parser) checkHistory() {
	if n := len(p.Messages); n == 0 || p.Messages[0].From != turn.User || p.Messages[n-1].From == turn.Assistant {
		p.refuse("messages: must start with the role user, and not end with the role assistant")
	}
	seen, open := map[string]bool{}, map[string]string{}
	for i, m := range p.Messages {
		switch m.From {
		case turn.Tool:
			name, ok := open[m.CallID]
			if !ok {
				p.refuse("messages.%d: the result for %q answers no tool call of the message before", i, m.CallID)
			}
			p.Messages[i].ToolName = name
			delete(open, m.CallID)
			continue
		case turn.User, turn.Assistant:
		default:
			p.refuse("messages.%d: unknown role %q", i, m.From)
		}
		if len(open) > 0 {
			p.refuse("messages.%d: tool calls before it have no result: %v", i, open)
			clear(open)
		}
		if strings.TrimSpace(m.Text) == "" && len(m.Calls)+len(m.Images) == 0 {
			p.refuse("messages.%d: must not be empty", i)
		}
		for _, call := range m.Calls {
			if seen[call.ID] || !p.legalID(call.ID) {
				p.refuse("messages.%d: the tool call id %q is repeated or malformed", i, call.ID)
			}
			if !legal(call.Name, 64) || !isObject([]byte(call.Arguments)) {
				p.refuse("messages.%d: the tool call %q needs a legal name and a JSON object for arguments", i, call.Name)
			}
			seen[call.ID], open[call.ID] = true, call.Name
		}
	}
	if len(open) > 0 {
		p.refuse("messages: the last tool calls have no result: %v", open)
	}
}

func (p *parser) legalID(id string) bool {
	if p.Wire == Chat {
		return id != "" && len(id) <= 40
	}
	return legal(id, 64)
}
