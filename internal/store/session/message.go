package session

import (
	"cmp"
	"encoding/json"
	"strings"

	"hermes/internal/store/statedb"
	"hermes/internal/text/plainjson"
	"hermes/internal/turn"
)

// Messages returns the messages of a session that are in force, in order.
func (s *Store) Messages(id string) ([]turn.Message, error) { return s.messages(id, false) }

// Transcript returns what a person should see: also the messages that a summary replaced.
func (s *Store) Transcript(id string) ([]turn.Message, error) { return s.messages(id, true) }

func (s *Store) messages(id string, compacted bool) (messages []turn.Message, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		// The subquery sorts ids, not whole messages.
		for row := range tx.Rows(`SELECT `+messageColumns+` FROM messages WHERE id IN (SELECT id FROM messages WHERE session_id = ?)
			AND role IN ('user', 'assistant', 'tool') AND (active IS NOT 0 OR (? AND compacted)) ORDER BY id`, id, compacted) {
			messages = append(messages, scanMessage(row))
		}
		return nil
	})
	return messages, err
}

const messageColumns = `role, content, timestamp, tool_calls, tool_call_id, tool_name, finish_reason,
	go_model, reasoning, reasoning_content, reasoning_details, codex_reasoning_items, id, go_context`

// aside is the finish_reason of a user message that starts no turn.
const aside = "aside"

func scanMessage(row statedb.Row) turn.Message {
	echoed := row.ColumnText(9)
	message := turn.Message{
		ID:       row.ColumnInt64(12),
		Context:  row.ColumnInt(13),
		From:     turn.Speaker(row.ColumnText(0)),
		Time:     row.Time(2),
		Calls:    decodeCalls(row.ColumnRawText(3)),
		CallID:   row.ColumnText(4),
		ToolName: row.ColumnText(5),
		Finish:   turn.Finish(row.ColumnText(6)),
		Model:    row.ColumnText(7),
		Reasoning: turn.Reasoning{
			Text:    cmp.Or(echoed, row.ColumnText(8)),
			Echo:    echoed != "",
			Details: row.ColumnBlob(10, nil),
			Items:   row.ColumnBlob(11, nil),
		},
	}
	if message.Aside = message.Finish == aside; message.Aside {
		message.Finish = ""
	}
	message.Text, message.Images = decodeContent(row.ColumnText(1))
	return message
}

func insertMessage(tx *statedb.Tx, id string, message turn.Message) (row int64) {
	if message.Aside {
		message.Finish = aside
	}
	var echoed string
	if message.Reasoning.Echo {
		echoed = message.Reasoning.Text
	}
	tx.Exec(`INSERT INTO messages (session_id, role, content, timestamp, tool_calls, tool_call_id, tool_name,
			finish_reason, go_model, reasoning, reasoning_content, reasoning_details, codex_reasoning_items, go_context)
		VALUES (?, ?, coalesce(?, ''), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0))`,
		id, string(message.From), encodeContent(message), message.Time, encodeCalls(message.Calls), message.CallID,
		message.ToolName, string(message.Finish), message.Model, message.Reasoning.Text, echoed,
		message.Reasoning.Details, message.Reasoning.Items, message.Context)
	row = tx.LastID()
	tx.Exec(`UPDATE sessions SET message_count = message_count + 1, tool_call_count = tool_call_count + ? WHERE id = ?`,
		len(message.Calls), id)
	return row
}

// structured starts content that is JSON: a list of parts, or a string that itself starts this way.
const structured = "\x00json:"

type contentPart struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
}

func encodeContent(message turn.Message) string {
	if len(message.Images) == 0 {
		if strings.HasPrefix(message.Text, structured) {
			return structured + string(plainjson.Encode(message.Text))
		}
		return message.Text
	}
	var parts []contentPart
	if message.Text != "" {
		parts = append(parts, contentPart{Type: "text", Text: message.Text})
	}
	for _, image := range message.Images {
		part := contentPart{Type: "image_url"}
		part.Image.URL = image.URL
		parts = append(parts, part)
	}
	return structured + string(plainjson.Encode(parts))
}

func decodeContent(content string) (text string, images []turn.Image) {
	encoded, isJSON := strings.CutPrefix(content, structured)
	if !isJSON {
		return content, nil
	}
	if json.Unmarshal([]byte(encoded), &text) == nil {
		return text, nil
	}
	var parts []contentPart
	if json.Unmarshal([]byte(encoded), &parts) != nil {
		return encoded, nil
	}
	var texts []string
	for _, part := range parts {
		if part.Image.URL != "" {
			images = append(images, turn.Image{URL: part.Image.URL})
		} else if part.Text != "" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n"), images
}

type storedFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type storedCall struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Function storedFunction  `json:"function"`
	Extra    json.RawMessage `json:"extra_content,omitempty"`
}

func encodeCalls(calls []turn.ToolCall) json.RawMessage {
	if len(calls) == 0 {
		return nil
	}
	stored := make([]storedCall, len(calls))
	for i, call := range calls {
		stored[i] = storedCall{call.ID, "function", storedFunction{call.Name, call.Arguments}, call.Extra}
	}
	return plainjson.Encode(stored)
}

func decodeCalls(column []byte) (calls []turn.ToolCall) {
	if len(column) == 0 {
		return nil
	}
	// Upstream 0.10 also wrote a call's name and arguments at its top level.
	var stored []struct {
		storedCall
		storedFunction
	}
	_ = json.Unmarshal(column, &stored) // one unreadable row must not cost the session
	for _, call := range stored {
		function := cmp.Or(call.Function, call.storedFunction)
		calls = append(calls, turn.ToolCall{ID: call.ID, Name: function.Name, Arguments: function.Arguments, Extra: call.Extra})
	}
	return calls
}
