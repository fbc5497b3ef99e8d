package llm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"hermes/internal/turn"
)

// Wire is one protocol for talking to a model.
type Wire interface {
	// Address sets the credentials in header and returns the path to add to the base URL.
	Address(endpoint Endpoint, header http.Header) string
	// Fields lists the members of the body, in order, for a repaired request.
	// refused names those that the server has turned down; Render leaves them out.
	Fields(endpoint Endpoint, request Request, refused []string) []Field
	// Encode returns the history entries for one side of an exchange: an assistant message,
	// or the results and the user message between two. It depends on nothing else.
	Encode(side []turn.Message) []any
	// Decoder returns a reader of one reply into draft.
	Decoder(draft *Draft) Decoder
}

// Decoder reads one reply. It returns a ServerError for an error that the reply holds.
type Decoder interface {
	// Event reads one event of a stream, and reports whether it was the last.
	Event(data []byte) (last bool, err error)
	// Whole reads a reply that was not streamed.
	Whole(data []byte) error
}

// Field is one member of a request body.
type Field struct {
	Name     string
	Value    any
	Optional bool // the request still makes sense if the server refuses it
}

// History is the Value of the Field that holds the messages. Head, if set, goes before them.
type History struct{ Head any }

// Body is a rendered request.
type Body struct {
	JSON     []byte
	Optional []string // the optional fields in it
	Memo     Memo
}

// Memo remembers how a conversation was encoded, so that its next request encodes only what is new.
type Memo []encodedSide

type encodedSide struct {
	messages []turn.Message
	json     []byte
}

// Render encodes a repaired request. memo may be that of any earlier Body on the same wire.
func Render(wire Wire, endpoint Endpoint, request Request, refused []string, memo Memo) (Body, error) {
	if slices.Contains(refused, CacheField) || len(request.Tools) == 0 && len(request.Messages) == 1 {
		endpoint.CacheTTL = "" // a lone question is not asked again, and a write to the cache costs extra
	}
	fields, err := withExtra(wire.Fields(endpoint, request, refused), endpoint.ExtraBody, request.NoCalls || len(request.Tools) == 0)
	if err != nil {
		return Body{}, err
	}
	var body Body
	if body.Memo, err = encodeHistory(wire, request.Messages, memo); err != nil {
		return Body{}, err
	}
	sent, err := marked(wire, body.Memo, endpoint.CacheMark())
	if err != nil {
		return Body{}, err
	}
	if endpoint.CacheTTL != "" {
		body.Optional = []string{CacheField}
	}
	size := len(request.System) + 8<<10
	for _, side := range body.Memo {
		size += len(side.json)
	}
	out := append(make([]byte, 0, size), '{')
	for _, field := range fields {
		if slices.Contains(refused, field.Name) {
			continue
		}
		if field.Optional {
			body.Optional = append(body.Optional, field.Name)
		}
		out, _ = appendJSON(out, field.Name, ':') // a string always encodes
		if history, ok := field.Value.(History); ok {
			out, err = appendHistory(out, history.Head, sent)
		} else {
			out, err = appendJSON(out, field.Value, ',')
		}
		if err != nil {
			return Body{}, fmt.Errorf("encode the request's %s: %w", field.Name, err)
		}
	}
	out[len(out)-1] = '}'
	body.JSON = out
	return body, nil
}

// withExtra puts the members of extra_body first, in place of fields of the same name. A null removes one.
func withExtra(fields []Field, extraBody json.RawMessage, noCalls bool) ([]Field, error) {
	if !Present(extraBody) {
		return fields, nil
	}
	var extra map[string]json.RawMessage
	if err := json.Unmarshal(extraBody, &extra); err != nil {
		return nil, fmt.Errorf("extra_body must be a map of request fields: %w", err)
	}
	if noCalls {
		delete(extra, "tool_choice")
	}
	var merged []Field
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		optional := true
		if i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == name }); i >= 0 {
			optional = fields[i].Optional
			fields = slices.Delete(fields, i, i+1)
		}
		if string(extra[name]) != "null" {
			merged = append(merged, Field{name, extra[name], optional})
		}
	}
	return append(merged, fields...), nil
}

func encodeHistory(wire Wire, messages []turn.Message, old Memo) (Memo, error) {
	memo := make(Memo, 0, len(old)+2)
	for len(messages) > 0 {
		n := 1
		for messages[0].From != turn.Assistant && n < len(messages) && messages[n].From != turn.Assistant {
			n++
		}
		side := messages[:n]
		messages = messages[n:]
		if i := len(memo); i < len(old) && slices.EqualFunc(old[i].messages, side, sameContent) {
			memo = append(memo, old[i])
			continue
		}
		encoded, err := encodeEntries(wire.Encode(side))
		if err != nil {
			return nil, err
		}
		memo = append(memo, encodedSide{slices.Clone(side), encoded})
	}
	return memo, nil
}

func encodeEntries(entries []any) (out []byte, err error) {
	for _, entry := range entries {
		if out, err = appendJSON(out, entry, ','); err != nil {
			return nil, fmt.Errorf("encode the history: %w", err)
		}
	}
	return out, nil
}

// sameContent compares all that a wire may send of two messages.
func sameContent(a, b turn.Message) bool {
	return a.From == b.From && a.Text == b.Text && a.CallID == b.CallID && slices.Equal(a.Images, b.Images) &&
		a.Reasoning.Text == b.Reasoning.Text &&
		bytes.Equal(a.Reasoning.Details, b.Reasoning.Details) && bytes.Equal(a.Reasoning.Items, b.Reasoning.Items) &&
		slices.EqualFunc(a.Calls, b.Calls, func(a, b turn.ToolCall) bool {
			return a.ID == b.ID && a.Name == b.Name && a.Arguments == b.Arguments && bytes.Equal(a.Extra, b.Extra)
		})
}

func appendHistory(out []byte, head any, memo Memo) (_ []byte, err error) {
	out = append(out, '[')
	if head != nil {
		if out, err = appendJSON(out, head, ','); err != nil {
			return nil, err
		}
	}
	for _, side := range memo {
		out = append(out, side.json...)
	}
	return append(bytes.TrimSuffix(out, []byte(",")), "],"...), nil
}

// appendJSON appends value and then separator.
func appendJSON(out []byte, value any, separator byte) ([]byte, error) {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	out = buffer.Bytes()
	out[len(out)-1] = separator // in place of the encoder's newline
	return out, nil
}

// Schema returns a tool's parameters; vendors demand a schema even for none.
func Schema(tool turn.ToolSpec) json.RawMessage {
	if Present(tool.Parameters) {
		return tool.Parameters
	}
	return json.RawMessage(`{"type":"object","properties":{}}`)
}
