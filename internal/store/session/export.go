package session

import (
	"encoding/json"
	"io"
	"strings"

	"hermes/internal/store/statedb"
	"hermes/internal/text/plainjson"
)

// Export writes one JSON line a session: all its columns, and "messages" with all of theirs.
// A blank id or source selects every one. It returns how many it wrote.
func (s *Store) Export(w io.Writer, id, source string) (count int, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		for _, id := range tx.Texts(`SELECT id FROM sessions WHERE coalesce(id = ?, 1) AND coalesce(source = ?, 1) ORDER BY started_at`, id, source) {
			messages := []record{}
			for row := range tx.Rows(`SELECT * FROM messages WHERE id IN (SELECT id FROM messages WHERE session_id = ?) ORDER BY id`, id) {
				messages = append(messages, scanRecord(row))
			}
			for row := range tx.Rows(`SELECT * FROM sessions WHERE id = ?`, id) {
				session := scanRecord(row)
				session["messages"] = messages
				if _, err := w.Write(append(plainjson.Encode(session), '\n')); err != nil {
					return err
				}
				count++
			}
		}
		return nil
	})
	return count, err
}

// record is a row by column name, since each release of upstream has other columns.
type record map[string]any

func scanRecord(row statedb.Row) record {
	values := make([]any, row.ColumnCount())
	_ = row.Columns(values...) // fails only when values is too short
	fields := make(record, len(values))
	for i, value := range values {
		name := row.ColumnName(i)
		if text, isText := value.(string); isText {
			encoded, isJSON := strings.CutPrefix(text, structured)
			if (isJSON || name == "tool_calls") && json.Valid([]byte(encoded)) {
				value = json.RawMessage(encoded)
			}
		}
		fields[name] = value
	}
	return fields
}
