package inbox

import (
	"time"

	"hermes/internal/store/outbox"
	"hermes/internal/store/statedb"
)

// Chat is a place that the agent has been spoken to in, and the session that it is in there.
type Chat struct {
	Key     string // the session key
	Session string
	outbox.Address
	Name    string
	Partner string    // in a direct chat, the other's id
	Active  time.Time // when its last turn ended; zero before the session's first
}

// Meet records a chat, or its new name.
func Meet(tx *statedb.Tx, c Chat) {
	tx.Exec(`INSERT INTO go_chats VALUES (?, ?, ?, ?, ?, ?, ?, NULL) ON CONFLICT (key) DO UPDATE SET name = coalesce(excluded.name, name)`,
		c.Key, c.Session, c.Platform, c.Chat, c.Thread, c.Name, c.Partner)
}

// Move records the session that a chat is in.
func Move(tx *statedb.Tx, key, session string, active time.Time) {
	tx.Exec(`UPDATE go_chats SET session_id = ?, active = ? WHERE key = ?`, session, active, key)
}

// Chat returns the one with that key, or a zero value.
func (in *Inbox) Chat(key string) (Chat, error) {
	chats, err := in.chats(`key = ?`, key)
	return append(chats, Chat{})[0], err
}

// Joined reports whether the agent has been spoken to at an address.
func (in *Inbox) Joined(at outbox.Address) (bool, error) {
	chats, err := in.chats(`platform = ? AND chat = ? AND thread IS ? LIMIT 1`, at.Platform, at.Chat, at.Thread)
	return len(chats) > 0, err
}

// Chats returns each of a platform's chats once, without its threads.
func (in *Inbox) Chats(platform string) ([]Chat, error) {
	chats, err := in.chats(`platform = ? GROUP BY chat ORDER BY name, chat`, platform)
	for i := range chats {
		chats[i].Thread = ""
	}
	return chats, err
}

func (in *Inbox) chats(where string, args ...any) (chats []Chat, err error) {
	err = in.db.Read(func(tx *statedb.Tx) error {
		for r := range tx.Rows(`SELECT key, session_id, platform, chat, thread, name, partner, active FROM go_chats WHERE `+where, args...) {
			text := r.ColumnText
			chats = append(chats, Chat{text(0), text(1), outbox.Address{Platform: text(2), Chat: text(3), Thread: text(4)}, text(5), text(6), r.Time(7)})
		}
		return nil
	})
	return chats, err
}
