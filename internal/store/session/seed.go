package session

import (
	"time"

	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

// Seed makes a session that starts with messages from elsewhere.
func (s *Store) Seed(opening Opening, messages []turn.Message) error {
	now := time.Now()
	return s.writeMessages(func(tx *statedb.Tx) {
		tx.Exec(insertSession+` NOTHING`, opening.ID, opening.Source, opening.UserID, opening.Model, now, opening.Parent)
		for _, message := range messages {
			if message.Time.IsZero() {
				message.Time = now
			}
			insertMessage(tx, opening.ID, message)
		}
	})
}
