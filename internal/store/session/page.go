package session

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"hermes/internal/store/statedb"
	"hermes/internal/text/plainjson"
	"hermes/internal/turn"
)

// Page is a stretch of a transcript.
type Page struct {
	Messages []turn.Message
	// Earlier and Later are messages on the pages beside it, or 0.
	Earlier, Later int64
}

// Newest asks Page for the last messages, however the pages fall.
const Newest = math.MaxInt64

// Page returns the page of about size messages that holds a message, or the first for 0. A page never
// parts a call from its results.
func (s *Store) Page(id string, message int64, size int) (page Page, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		var ids []int64
		var isResult []bool
		for row := range tx.Rows(`SELECT id, role = 'tool' FROM messages WHERE session_id = ? AND `+isKept+` ORDER BY +id`, id) {
			ids, isResult = append(ids, row.ColumnInt64(0)), append(isResult, row.ColumnBool(1))
		}
		if len(ids) == 0 {
			return nil
		}
		at, _ := slices.BinarySearch(ids, message)
		start, end := 0, 0
		if message == Newest {
			for start, end = max(0, len(ids)-size), len(ids); start > 0 && isResult[start]; {
				start--
			}
		}
		for end <= min(at, len(ids)-1) {
			for start, end = end, min(end+size, len(ids)); end < len(ids) && isResult[end]; {
				end++
			}
		}
		if start > 0 {
			page.Earlier = ids[start-1]
		}
		if end < len(ids) {
			page.Later = ids[end]
		}
		for row := range tx.Rows(`SELECT `+messageColumns+` FROM messages WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id`, json.RawMessage(plainjson.Encode(ids[start:end]))) {
			page.Messages = append(page.Messages, scanMessage(row))
		}
		return nil
	})
	return page, err
}

// Last returns the id of a session's last message that nobody undid, or 0.
func (s *Store) Last(id string) (int64, error) {
	text, err := s.text(`SELECT id FROM messages WHERE session_id = ? AND `+isKept+` ORDER BY timestamp DESC, id DESC LIMIT 1`, id)
	last, _ := strconv.ParseInt(text, 10, 64) // blank for none
	return last, err
}

// Sources names where the sessions came from.
func (s *Store) Sources() (sources []string, err error) {
	err = s.db.Read(func(tx *statedb.Tx) error {
		sources = tx.Texts(`SELECT DISTINCT source FROM sessions ORDER BY source`)
		return nil
	})
	return sources, err
}
