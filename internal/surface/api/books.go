package api

import (
	_ "embed"
	"encoding/json"
	"time"

	"hermes/internal/profile"
	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

//go:embed books.sql
var tables string

// books is what the API keeps in a profile's state.db.
type books struct{ *statedb.DB }

// openBooks makes the tables when a request first needs them.
func (s *service) openBooks(p *profile.Profile) (*books, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.books == nil {
		if err := p.DB.Migrate("api", statedb.Script(tables)); err != nil {
			return nil, err
		}
		s.books = &books{p.DB}
	}
	return s.books, nil
}

// lastTurn is the message that started the last turn of session ?1.
const lastTurn = `(SELECT max(id) FROM messages WHERE session_id = ?1 AND role = 'user' AND finish_reason IS NOT 'aside')`

// stepOf returns how far owner has taken a session, or 0 if anyone else has been in it since.
func stepOf(tx *statedb.Tx, session, owner string) int {
	for row := range tx.Rows(`SELECT step FROM go_api_sessions WHERE session = ?1 AND owner = ?2 AND began IS `+lastTurn, session, owner) {
		return row.ColumnInt(0)
	}
	return 0
}

func exists(tx *statedb.Tx, session string) bool {
	return tx.Text(`SELECT id FROM sessions WHERE id = ?`, session) != ""
}

// advance counts a step of the caller's in a session, and returns it. With vouch, the last turn counts as theirs.
func advance(tx *statedb.Tx, session string, c *call, vouch bool) (step int) {
	if c.caller.Role == turn.Admin && c.session != "" { // or its member would go on reading it, with session_search
		tx.Exec(`UPDATE sessions SET user_id = ?2 WHERE id = ?1 AND (SELECT owner FROM go_api_sessions WHERE session = ?1) GLOB 'member *'`, session, c.caller.ID)
	}
	for row := range tx.Rows(`INSERT INTO go_api_sessions VALUES (?1, ?2, 1, `+lastTurn+`) ON CONFLICT DO
			UPDATE SET owner = ?2, step = step + 1, began = iif(?3, excluded.began, began) RETURNING step`, session, c.owner, vouch) {
		step = row.ColumnInt(0)
	}
	return step
}

func readMark(tx *statedb.Tx, mark string) (session string, step int) {
	for row := range tx.Rows(`SELECT session, step FROM go_api_marks WHERE mark = ?`, mark) {
		return row.ColumnText(0), row.ColumnInt(1)
	}
	return "", 0
}

func keepReply(tx *statedb.Tx, id, owner string, r *reply, life time.Duration) {
	encoded, _ := json.Marshal(r) // our own type
	now := time.Now()
	tx.Exec(`DELETE FROM go_api_replies WHERE rowid IN (SELECT rowid FROM go_api_replies WHERE expires < ? LIMIT 100)`, now)
	tx.Exec(`REPLACE INTO go_api_replies VALUES (?, ?, ?, ?, ?)`, id, owner, r.Session, now.Add(life), json.RawMessage(encoded))
}

// readReply returns nil if owner has no such reply.
func readReply(tx *statedb.Tx, id, owner string) (r *reply) {
	encoded := tx.Text(`SELECT reply FROM go_api_replies WHERE id = ? AND owner = ? AND expires > ?`, id, owner, time.Now())
	if json.Unmarshal([]byte(encoded), &r) != nil {
		return nil
	}
	return r
}

func forgetReply(tx *statedb.Tx, id string) { tx.Exec(`DELETE FROM go_api_replies WHERE id = ?`, id) }
