package inbox

import "hermes/internal/store/statedb"

// Conversations returns every chat and thread, the last active first.
func (in *Inbox) Conversations() ([]Chat, error) { return in.chats(`true ORDER BY active DESC, key`) }

// Said is a message in the session that a chat is in.
type Said struct {
	Key, Session string
	Message      int64
}

// SaidAfter returns what people and the agent said after a message, oldest first, in one chat or in all.
func (in *Inbox) SaidAfter(message int64, key string, limit int) (said []Said, err error) {
	err = in.db.Read(func(tx *statedb.Tx) error {
		for row := range tx.Rows(`SELECT c.key, m.session_id, m.id FROM messages m JOIN go_chats c ON c.session_id = m.session_id
			WHERE m.id > ?1 AND coalesce(c.key = ?2, true) AND m.role IN ('user', 'assistant') AND m.content != '' AND m.active IS NOT 0
			ORDER BY m.id LIMIT ?3`, message, key, limit) {
			said = append(said, Said{row.ColumnText(0), row.ColumnText(1), row.ColumnInt64(2)})
		}
		return nil
	})
	return said, err
}

// LastSaid returns the id of the newest message in any session, or 0.
func (in *Inbox) LastSaid() (id int64, err error) {
	err = in.db.Read(func(tx *statedb.Tx) error {
		for row := range tx.Rows(`SELECT max(id) FROM messages`) {
			id = row.ColumnInt64(0)
		}
		return nil
	})
	return id, err
}
