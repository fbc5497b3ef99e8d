package session

import (
	"encoding/json"
	"errors"
	"time"

	"hermes/internal/store/statedb"
	"hermes/internal/text/plainjson"
	"hermes/internal/turn"
)

// ErrEmpty says that a session has no turn to go back on or to copy.
var ErrEmpty = errors.New("this session has no turn yet")

// Undo takes the last turn out of what the model sees, and returns the message that began it.
// Its rows stay, marked as upstream marks them.
func (s *Store) Undo(id string) (first turn.Message, err error) {
	err = s.writeMessages(func(tx *statedb.Tx) {
		for row := range tx.Rows(`SELECT `+messageColumns+` FROM messages WHERE id = (SELECT max(id) FROM messages
				WHERE session_id = ? AND role = 'user' AND active IS NOT 0 AND finish_reason IS NOT ?)`, id, aside) {
			first = scanMessage(row)
		}
		if first.ID != 0 {
			undone := tx.Exec(`UPDATE messages SET active = 0 WHERE session_id = ? AND id >= ? AND active IS NOT 0`, id, first.ID)
			tx.Exec(`UPDATE sessions SET message_count = max(0, message_count - ?) WHERE id = ?`, undone, id)
			if first.ID <= readView(tx, id).Through { // the summary tells of what was undone
				tx.Exec(setState, id, viewKey, "")
			}
		}
	})
	if err == nil && first.ID == 0 {
		err = ErrEmpty
	}
	return first, err
}

// Branch copies a session into a new one, which then goes its own way.
func (s *Store) Branch(from, to string) error {
	messages, err := s.Messages(from)
	if err != nil {
		return err
	}
	if len(messages) == 0 {
		return ErrEmpty
	}
	return s.writeMessages(func(tx *statedb.Tx) {
		tx.Exec(`INSERT INTO sessions (id, source, user_id, model, parent_session_id, model_config, started_at)
			SELECT ?, source, user_id, model, id, ?, ? FROM sessions WHERE id = ?`,
			to, json.RawMessage(plainjson.Encode(map[string]string{"_branched_from": from})), time.Now(), from)
		suggestTitle(tx, to, tx.Text(`SELECT title FROM sessions WHERE id = ?`, from))
		tx.Exec(`INSERT INTO go_session_state SELECT ?, key, value FROM go_session_state WHERE session_id = ?`, to, from)
		copies := make([]int64, len(messages))
		for i, message := range messages {
			copies[i] = insertMessage(tx, to, message)
		}
		tx.Exec(setState, to, viewKey, json.RawMessage(plainjson.Encode(readView(tx, from).renumber(messages, copies))))
	})
}
