package inbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/statedb"
)

// Route is the Python Hermes's record of the session that a chat is in.
type Route struct {
	Key     string `json:"session_key"`
	Session string `json:"session_id"`
	Name    string `json:"display_name"`
	Updated string `json:"updated_at"`
	Origin  struct {
		Platform string `json:"platform"`
		Chat     string `json:"chat_id"`
		Parent   string `json:"parent_chat_id"` // of a thread that is a chat in itself
		Thread   string `json:"thread_id"`
		Type     string `json:"chat_type"`
		User     string `json:"user_id"`
	} `json:"origin"`
}

// Active is when the chat last had a turn.
func (r Route) Active() time.Time {
	if at, err := time.Parse(time.RFC3339, r.Updated); err == nil {
		return at
	}
	at, _ := time.ParseInLocation("2006-01-02T15:04:05", r.Updated, time.Local)
	return at
}

// Personal reports whether the session was one person's in a group.
func (r Route) Personal() bool {
	return !strings.HasSuffix(r.Key, ":"+cmp.Or(r.Origin.Thread, r.Origin.Chat))
}

// PythonRoutes reads sessions/sessions.json, and the table that later releases keep in its place.
func PythonRoutes(home config.Home, db *statedb.DB) (routes []Route, err error) {
	add := func(entry []byte) {
		var route Route
		if json.Unmarshal(entry, &route) == nil && route.Session != "" && route.Origin.Chat != "" { // the file also holds a note to its reader
			routes = append(routes, route)
		}
	}
	path := home.Path("sessions", "sessions.json")
	var entries map[string]json.RawMessage
	if data, unread := os.ReadFile(path); !errors.Is(unread, fs.ErrNotExist) {
		if unread = cmp.Or(unread, json.Unmarshal(data, &entries)); unread != nil {
			err = fmt.Errorf("%s: %w", path, unread)
		}
	}
	for _, entry := range entries {
		add(entry)
	}
	return routes, errors.Join(err, db.Read(func(tx *statedb.Tx) error {
		if tx.Has("gateway_routing") {
			for row := range tx.Rows(`SELECT entry_json FROM gateway_routing`) {
				add(row.ColumnRawText(0))
			}
		}
		return nil
	}))
}

// Adopt records chats, unless they have been active here since.
func (in *Inbox) Adopt(chats []Chat) error {
	if len(chats) == 0 {
		return nil
	}
	return in.db.Write(func(tx *statedb.Tx) error {
		for _, c := range chats {
			tx.Exec(`INSERT INTO go_chats VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO
				UPDATE SET session_id = excluded.session_id, active = excluded.active WHERE excluded.active > active`,
				c.Key, c.Session, c.Platform, c.Chat, c.Thread, c.Name, c.Partner, c.Active)
		}
		return nil
	})
}
