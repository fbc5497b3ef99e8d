package session

import (
	"encoding/json"
	"slices"
	"time"

	"hermes/internal/store/statedb"
	"hermes/internal/text/plainjson"
)

// Stale returns the conversations that ended before cutoff, from one source or from all.
func (s *Store) Stale(source string, cutoff time.Time) (ids []string, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		ids = tx.Texts(`SELECT id FROM sessions s WHERE ended_at < ? AND coalesce(source = ?, 1) AND `+isConversation, cutoff, source)
		return nil
	})
	return ids, err
}

// Delete erases conversations, with their earlier parts and their sub-agents. Branches stay.
func (s *Store) Delete(ids ...string) error {
	// In batches, so that other writers get their turn during a large prune.
	for batch := range slices.Chunk(ids, 100) {
		err := s.writeMessages(func(tx *statedb.Tx) {
			doomed := json.RawMessage(tx.Text(`WITH RECURSIVE doomed(id) AS (SELECT value FROM json_each(?)
				UNION SELECT parent.id FROM doomed, sessions child, sessions parent WHERE child.id = doomed.id AND `+continues+`
				UNION SELECT s.id FROM doomed, sessions s WHERE s.parent_session_id = doomed.id AND `+isSubAgent+`)
				SELECT json_group_array(id) FROM doomed`, json.RawMessage(plainjson.Encode(batch))))
			const isDoomed = ` IN (SELECT value FROM json_each(?))`
			tx.Exec(`UPDATE sessions SET parent_session_id = NULL WHERE parent_session_id`+isDoomed, doomed)
			unindex(tx, doomed)
			tx.Exec(`DELETE FROM messages WHERE session_id`+isDoomed, doomed)
			tx.Exec(`DELETE FROM go_session_state WHERE session_id`+isDoomed, doomed)
			tx.Exec(`DELETE FROM sessions WHERE id`+isDoomed, doomed)
		})
		if err != nil {
			return err
		}
	}
	return s.exec(`DELETE FROM go_prompts WHERE hash NOT IN (SELECT value FROM go_session_state WHERE key = 'prompt')`)
}
