// Package session keeps transcripts in the sessions and messages tables that the Python
// Hermes uses. A transcript only grows, until its owner deletes it.
package session

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync/atomic"
	"time"

	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

// Store is one profile's sessions.
type Store struct {
	db           *statedb.DB
	indexDamaged atomic.Bool
}

// Open prepares db for sessions.
func Open(db *statedb.DB) (*Store, error) {
	if err := db.Migrate("sessions", adopt, statedb.Script(wordIndex)); err != nil {
		return nil, err
	}
	return &Store{db: db}, nil
}

// NewID returns an id for a session that starts at now.
func NewID(now time.Time) string {
	var random [3]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	return now.Format("20060102_150405_") + hex.EncodeToString(random[:])
}

// Opening describes a session, for the turn that creates it.
type Opening struct {
	ID     string
	Source string
	Parent string
	UserID string
	Model  string
}

// Create makes a session ahead of its first turn, if it does not exist.
func (s *Store) Create(opening Opening) error {
	return s.exec(insertSession+` NOTHING`, opening.ID, opening.Source, opening.UserID, opening.Model, time.Now(), opening.Parent)
}

const insertSession = `INSERT INTO sessions (id, source, user_id, model, started_at, parent_session_id) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO`

// BeginTurn stores the message that starts a turn, and gives it its ID. It creates the session, titled after that
// message, or reopens it. The changes in with, less the nil ones, are committed together with it.
func (s *Store) BeginTurn(opening Opening, message *turn.Message, with ...func(*statedb.Tx)) error {
	return s.writeMessages(func(tx *statedb.Tx) {
		tx.Exec(insertSession+` UPDATE SET ended_at = NULL, end_reason = NULL, model = excluded.model`,
			opening.ID, opening.Source, opening.UserID, opening.Model, message.Time, opening.Parent)
		if tx.Text(`SELECT title FROM sessions WHERE id = ?`, opening.ID) == "" {
			first := tx.Text(`SELECT content FROM messages WHERE session_id = ? AND role = 'user' ORDER BY timestamp LIMIT 1`, opening.ID)
			text, _ := decodeContent(first)
			if text == "" {
				text = message.Text
			}
			suggestTitle(tx, opening.ID, text)
		}
		store(tx, opening.ID, message, with)
	})
}

// Append commits one message as BeginTurn does, to a session that exists.
func (s *Store) Append(id string, message *turn.Message, with ...func(*statedb.Tx)) error {
	return s.writeMessages(func(tx *statedb.Tx) { store(tx, id, message, with) })
}

func store(tx *statedb.Tx, id string, message *turn.Message, with []func(*statedb.Tx)) {
	message.ID = insertMessage(tx, id, *message)
	for _, change := range with {
		if change != nil {
			change(tx)
		}
	}
}

// Flush commits what is waiting for the next commit.
func (s *Store) Flush() error { return s.db.Flush() }

// End marks a session as closed. Another turn reopens it.
func (s *Store) End(id, reason string) error {
	return s.exec(`UPDATE sessions SET ended_at = ?, end_reason = ? WHERE id = ? AND ended_at IS NULL`, time.Now(), reason, id)
}

// State returns a value kept with a session, or "".
func (s *Store) State(id, key string) (string, error) {
	return s.text(`SELECT value FROM go_session_state WHERE session_id = ? AND key = ?`, id, key)
}

// SetState keeps a value with a session.
func (s *Store) SetState(id, key, value string) error {
	return s.exec(setState, id, key, value)
}

const setState = `REPLACE INTO go_session_state VALUES (?, ?, ?)`

// Prompt returns the system prompt that was saved for a session in this setting, or "".
func (s *Store) Prompt(id, setting string) (string, error) {
	return s.text(`SELECT prompt FROM go_prompts
		WHERE hash = (SELECT value FROM go_session_state WHERE session_id = ?1 AND key = 'prompt')
		AND ?2 = (SELECT value FROM go_session_state WHERE session_id = ?1 AND key = 'setting')`, id, digest(setting))
}

// SavePrompt fixes a session's system prompt for as long as its setting stays the same,
// in the next commit.
func (s *Store) SavePrompt(id, setting, prompt string) {
	s.db.Queue(func(tx *statedb.Tx) {
		hash := digest(prompt)
		tx.Exec(`INSERT OR IGNORE INTO go_prompts VALUES (?, ?)`, hash, prompt)
		tx.Exec(setState, id, "prompt", hash)
		tx.Exec(setState, id, "setting", digest(setting))
	})
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:16])
}

func (s *Store) exec(statement string, args ...any) error {
	return s.db.Write(func(tx *statedb.Tx) error {
		tx.Exec(statement, args...)
		return nil
	})
}

func (s *Store) text(query string, args ...any) (text string, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		text = tx.Text(query, args...)
		return nil
	})
	return text, err
}
