package llmtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"hermes/internal/turn"
)

// body is the union of the three wires' requests.
type body struct {
	Model        string          `json:"model"`
	Stream       bool            `json:"stream"`
	MaxTokens    int             `json:"max_tokens"`
	System       content         `json:"system"`
	Instructions string          `json:"instructions"`
	Messages     []entry         `json:"messages"`
	Input        []entry         `json:"input"`
	Tools        []tool          `json:"tools"`
	ToolChoice   json.RawMessage `json:"tool_choice"`
	Thinking     struct {
		Type   string `json:"type"`
		Budget int    `json:"budget_tokens"`
	} `json:"thinking"`
}

type tool struct {
	turn.ToolSpec
	Function turn.ToolSpec   `json:"function"`
	Schema   json.RawMessage `json:"input_schema"`
}

// entry is a message or a Responses item.
type entry struct {
	Type       string          `json:"type"`
	Role       turn.Speaker    `json:"role"`
	Content    content         `json:"content"`
	Reasoning  string          `json:"reasoning_content"`
	Details    json.RawMessage `json:"reasoning_details"`
	ToolCallID string          `json:"tool_call_id"`
	ToolCalls  []struct {
		ID       string
		Function struct{ Name, Arguments string }
		Extra    json.RawMessage `json:"extra_content"`
	} `json:"tool_calls"`
	CallID    string  `json:"call_id"`
	Name      string  `json:"name"`
	Arguments string  `json:"arguments"`
	Output    content `json:"output"`
	Summary   content `json:"summary"`
	Encrypted string  `json:"encrypted_content"`
}

type block struct {
	Type, Text, Thinking, Signature, ID, Name string
	Input                                     json.RawMessage
	ToolUseID                                 string `json:"tool_use_id"`
	Content                                   content
	ImageURL                                  json.RawMessage `json:"image_url"`
	Source                                    struct {
		URL, Data string
		MediaType string `json:"media_type"`
	}
}

// content is a list of blocks; a string reads as one block without a type.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(c))
	}
	*c = content{{}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) text() string {
	var texts []string
	for _, b := range c {
		if b.Text != "" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// Parse reads and checks a request body as the server does.
func Parse(wire string, data []byte) Request {
	p := parser{Request: Request{Wire: wire, Body: data}}
	if !utf8.Valid(data) {
		p.refuse("the body is not UTF-8")
	}
	var b body
	if err := json.Unmarshal(data, &b); err != nil {
		p.refuse("the body is not a request: %v", err)
		return p.Request
	}
	p.Model, p.Stream, p.NoCalls = b.Model, b.Stream, strings.Contains(string(b.ToolChoice), `"none"`)
	switch wire {
	case Chat:
		p.chat(b)
	case Messages:
		p.messages(b)
	case Responses:
		p.responses(b)
	}
	p.checkTools(b)
	p.checkHistory()
	return p.Request
}

type parser struct{ Request }

func (p *parser) refuse(format string, args ...any) {
	p.Invalid = errors.Join(p.Invalid, fmt.Errorf(format, args...))
}

// message reads content whose text and image blocks must have the given types.
func (p *parser) message(from turn.Speaker, c content, textType, imageType string) turn.Message {
	m := turn.Message{From: from, Text: c.text()}
	for _, b := range c {
		switch {
		case b.Type == "":
		case b.Type == textType:
			if strings.TrimSpace(b.Text) == "" {
				p.refuse("messages.%d: text content blocks must contain non-whitespace text", len(p.Messages))
			}
		case b.Type == imageType && (from == turn.User || from == turn.Tool && p.Wire != Chat):
			image := turn.Image{URL: b.Source.URL}
			if b.Source.Data != "" {
				image.URL = "data:" + b.Source.MediaType + ";base64," + b.Source.Data
			} else if p.Wire == Chat {
				_ = json.Unmarshal(b.ImageURL, &image) // a wrong shape leaves it blank
			} else if p.Wire == Responses {
				_ = json.Unmarshal(b.ImageURL, &image.URL)
			}
			if !strings.HasPrefix(image.URL, "data:image/") && !strings.HasPrefix(image.URL, "http") {
				p.refuse("messages.%d: invalid image", len(p.Messages))
			}
			m.Images = append(m.Images, image)
		default:
			p.refuse("messages.%d: role %s takes no block of type %q", len(p.Messages), from, b.Type)
		}
	}
	return m
}

func (p *parser) chat(b body) {
	for i, e := range b.Messages {
		if e.Role == "system" || e.Role == "developer" {
			p.System += e.Content.text()
			continue
		}
		if e.Content == nil && len(e.ToolCalls) == 0 || e.ToolCalls != nil && len(e.ToolCalls) == 0 {
			p.refuse("messages[%d]: needs content or a non-empty tool_calls", i)
		}
		m := p.message(e.Role, e.Content, "text", "image_url")
		m.CallID, m.Reasoning = e.ToolCallID, turn.Reasoning{Text: e.Reasoning, Echo: e.Reasoning != "", Details: e.Details}
		for _, call := range e.ToolCalls {
			m.Calls = append(m.Calls, turn.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments, Extra: call.Extra})
		}
		p.Messages = append(p.Messages, m)
	}
}

func (p *parser) messages(b body) {
	p.System = b.System.text()
	if b.MaxTokens < 1 {
		p.refuse("max_tokens: field required")
	}
	if t := b.Thinking; t.Type == "enabled" && (t.Budget < 1024 || t.Budget >= b.MaxTokens) {
		p.refuse("budget_tokens must be at least 1024 and less than max_tokens")
	}
	for i, e := range b.Messages {
		if len(e.Content) == 0 || e.Role != turn.User && e.Role != turn.Assistant {
			p.refuse("messages.%d: needs the role user or assistant, and content", i)
		}
		var rest content
		var calls []turn.ToolCall
		var thought string
		for _, part := range e.Content {
			switch {
			case part.Type == "tool_result" && e.Role == turn.User:
				if len(rest) > 0 || i == 0 || b.Messages[i-1].Role != turn.Assistant {
					p.refuse("messages.%d: tool_result blocks must come first, in the message after their tool_use", i)
				}
				result := p.message(turn.Tool, part.Content, "text", "image")
				result.CallID = part.ToolUseID
				p.Messages = append(p.Messages, result)
			case part.Type == "tool_use" && e.Role == turn.Assistant:
				calls = append(calls, turn.ToolCall{ID: part.ID, Name: part.Name, Arguments: string(part.Input)})
			case part.Type == "thinking" && e.Role == turn.Assistant:
				if thought += part.Thinking; part.Signature != Sign(p.Model, part.Thinking) {
					p.refuse("messages.%d: Invalid `signature` in `thinking` block", i)
				}
			case part.Type != "redacted_thinking":
				part.Type = cmp.Or(part.Type, "text")
				rest = append(rest, part)
			}
		}
		if len(rest) > 0 || e.Role == turn.Assistant {
			m := p.message(e.Role, rest, "text", "image")
			m.Calls, m.Reasoning.Text = calls, thought
			p.Messages = append(p.Messages, m)
		}
	}
}

func (p *parser) responses(b body) {
	p.System = b.Instructions
	assistant := func() *turn.Message { // the items of one reply make one message
		if n := len(p.Messages); n == 0 || p.Messages[n-1].From != turn.Assistant {
			p.Messages = append(p.Messages, turn.Message{From: turn.Assistant})
		}
		return &p.Messages[len(p.Messages)-1]
	}
	for i, e := range b.Input {
		switch kind := cmp.Or(e.Type, "message"); {
		case kind == "reasoning":
			if e.Summary == nil || e.Encrypted != Sign(p.Model, e.Summary.text()) {
				p.refuse("input[%d]: the encrypted content could not be verified", i)
			}
			assistant().Reasoning.Text += e.Summary.text()
		case kind == "function_call":
			m := assistant()
			m.Calls = append(m.Calls, turn.ToolCall{ID: e.CallID, Name: e.Name, Arguments: e.Arguments})
		case kind == "function_call_output" && e.Output != nil:
			result := p.message(turn.Tool, e.Output, "input_text", "input_image")
			result.CallID = e.CallID
			p.Messages = append(p.Messages, result)
		case kind != "message" || e.Content == nil:
			p.refuse("input[%d]: an item of type %q is unknown or incomplete", i, kind)
		case e.Role == "system" || e.Role == "developer":
			p.System += e.Content.text()
		case e.Role == turn.Assistant:
			text := p.message(e.Role, e.Content, "output_text", "").Text
			assistant().Text += text
		default:
			p.Messages = append(p.Messages, p.message(e.Role, e.Content, "input_text", "input_image"))
		}
	}
}
