package session

import (
	"cmp"
	"encoding/json"

	"hermes/internal/store/statedb"
	"hermes/internal/text/plainjson"
	"hermes/internal/turn"
)

// View says how a long transcript is shortened for the model. Its numbers are message ids.
// The messages themselves never change, and the zero View shows them all.
type View struct {
	// Summary stands for the messages after Head, up to Through; but the user's messages from
	// Pinned on are shown even so.
	Summary               string
	Head, Through, Pinned int64
	// Shrunk is the last message whose tool output is cut down to a line or two.
	Shrunk int64
	// Made is the newest message at the time. Tool output up to it is cut to Clip bytes, if that is set.
	Made int64
	Clip int
	// Tokens is the size that it left the request at.
	Tokens int
}

// Hides reports whether the summary stands for a message.
func (v View) Hides(m turn.Message) bool {
	return m.ID > v.Head && m.ID <= v.Through && (m.From != turn.User || m.ID < v.Pinned)
}

const viewKey = "view"

// Context returns a session's view, and the messages that it does not hide.
func (s *Store) Context(id string) (view View, messages []turn.Message, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		view = readView(tx, id)
		for row := range tx.Rows(`SELECT `+messageColumns+` FROM messages
			WHERE id IN (SELECT id FROM messages WHERE session_id = ?1 AND (id <= ?2 OR id >= ?3))
			AND role IN ('user', 'assistant', 'tool') AND active IS NOT 0 ORDER BY id`, id, view.Head, min(view.Pinned, view.Through)) {
			if message := scanMessage(row); !view.Hides(message) {
				messages = append(messages, message)
			}
		}
		return nil
	})
	return view, messages, err
}

// View returns a session's view.
func (s *Store) View(id string) (view View, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		view = readView(tx, id)
		return nil
	})
	return view, err
}

// SetView replaces a session's view.
func (s *Store) SetView(id string, view View) error {
	return s.SetState(id, viewKey, string(plainjson.Encode(view)))
}

func readView(tx *statedb.Tx, id string) (view View) {
	stored := tx.Text(`SELECT value FROM go_session_state WHERE session_id = ? AND key = ?`, id, viewKey)
	if json.Unmarshal([]byte(cmp.Or(stored, "{}")), &view) != nil {
		return View{} // the originals are all there, and the next compression makes another
	}
	return view
}

// renumber returns the view for a copy of the session, given each message's id there.
func (v View) renumber(originals []turn.Message, copies []int64) View {
	for _, mark := range []*int64{&v.Head, &v.Through, &v.Pinned, &v.Shrunk, &v.Made} {
		var moved int64
		for i, original := range originals {
			if original.ID <= *mark {
				moved = copies[i]
			}
		}
		*mark = moved
	}
	return v
}
