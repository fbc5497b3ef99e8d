// Package inbox keeps each chat message from before it is acknowledged until it is answered,
// and knows which session each chat is in.
package inbox

import (
	"encoding/json"
	"errors"
	"time"

	"hermes/internal/store/statedb"
)

// memory is how long the id of an answered message is kept, to drop its repeats.
const memory = 7 * 24 * time.Hour

// Inbox is one profile's incoming messages.
type Inbox struct{ db *statedb.DB }

// Open prepares db for the inbox.
func Open(db *statedb.DB) (*Inbox, error) {
	return &Inbox{db}, db.Migrate("inbox", statedb.Script(`CREATE TABLE go_inbox (
			id INTEGER PRIMARY KEY AUTOINCREMENT, origin TEXT NOT NULL UNIQUE, time REAL NOT NULL,
			queue TEXT, sender TEXT, message TEXT, begun INTEGER NOT NULL DEFAULT 0, tries INTEGER NOT NULL DEFAULT 0);
		CREATE INDEX go_inbox_queue ON go_inbox (queue) WHERE queue IS NOT NULL;
		CREATE TABLE go_chats (
			key TEXT PRIMARY KEY, session_id TEXT NOT NULL, platform TEXT NOT NULL, chat TEXT NOT NULL, thread TEXT,
			name TEXT, partner TEXT, active REAL) WITHOUT ROWID;
		CREATE INDEX go_chats_place ON go_chats (platform, chat, thread);
		CREATE TABLE go_bookmarks (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
		CREATE TABLE go_reports (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, platform TEXT, chat TEXT, thread TEXT, text TEXT);
		CREATE INDEX go_reports_chat ON go_reports (platform, chat)`))
}

// Row is a message that waits for its answer.
type Row struct {
	ID      int64
	Origin  string // the same for each delivery of one message
	Time    time.Time
	Queue   string // a queue's rows are answered in order; blank for one that needs no more
	Sender  string
	Message json.RawMessage
	Begun   bool // it is in the transcript
	Tries   int  // turns that began on it and never ended
}

// Add stores row and gives it its ID, unless it is a repeat. The change in with is part of the same commit.
func (in *Inbox) Add(row *Row, with func(*statedb.Tx)) (fresh bool, err error) {
	err = in.db.Write(func(tx *statedb.Tx) error {
		if fresh = tx.Exec(`INSERT OR IGNORE INTO go_inbox (origin, time, queue, sender, message) VALUES (?, ?, ?, ?, ?)`,
			row.Origin, row.Time, row.Queue, row.Sender, row.Message) > 0; !fresh {
			return nil
		}
		if row.ID = tx.LastID(); row.ID%1000 == 0 {
			tx.Exec(`DELETE FROM go_inbox WHERE queue IS NULL AND time < ?`, row.Time.Add(-memory))
		}
		if with != nil {
			with(tx)
		}
		return nil
	})
	return fresh && err == nil, err
}

// Requeue puts a row of the gateway's own at the back of its queue, in place of the last one from its origin,
// unless a turn is at that.
func Requeue(tx *statedb.Tx, row Row) {
	tx.Exec(`DELETE FROM go_inbox WHERE origin = ? AND (queue IS NULL OR NOT begun)`, row.Origin)
	tx.Exec(`INSERT OR IGNORE INTO go_inbox (origin, time, queue, sender, message) VALUES (?, ?, ?, ?, ?)`, row.Origin, row.Time, row.Queue, row.Sender, row.Message)
}

// Queues names those that have rows.
func (in *Inbox) Queues() (queues []string, err error) {
	err = in.db.Read(func(tx *statedb.Tx) error {
		queues = tx.Texts(`SELECT DISTINCT queue FROM go_inbox WHERE queue IS NOT NULL`)
		return nil
	})
	return queues, err
}

// Waiting returns the first rows of a queue, those that are begun before the others.
func (in *Inbox) Waiting(queue string, limit int) (rows []Row, err error) {
	err = in.db.Read(func(tx *statedb.Tx) error {
		for r := range tx.Rows(`SELECT id, time, sender, message, begun, tries FROM go_inbox WHERE queue = ? ORDER BY begun DESC, id LIMIT ?`, queue, limit) {
			rows = append(rows, Row{
				ID: r.ColumnInt64(0), Time: r.Time(1), Queue: queue, Sender: r.ColumnText(2), Message: r.ColumnBlob(3, nil),
				Begun: r.ColumnBool(4), Tries: r.ColumnInt(5),
			})
		}
		return nil
	})
	return rows, err
}

// Count tells how many rows wait in a queue, or in all if it is blank.
func (in *Inbox) Count(queue string) (count int, err error) {
	err = in.db.Read(func(tx *statedb.Tx) error {
		query := `SELECT count(*) FROM go_inbox WHERE queue = ?`
		if queue == "" {
			query = `SELECT count(*), ? FROM go_inbox WHERE queue IS NOT NULL`
		}
		for row := range tx.Rows(query, queue) {
			count = row.ColumnInt(0)
		}
		return nil
	})
	return count, err
}

// Try records that a turn is about to start on a row.
func (in *Inbox) Try(id int64) error {
	return in.db.Write(func(tx *statedb.Tx) error {
		tx.Exec(`UPDATE go_inbox SET tries = tries + 1 WHERE id = ?`, id)
		return nil
	})
}

// Begin records that the rows of a queue from first to last are in the transcript.
func Begin(tx *statedb.Tx, queue string, first, last int64) {
	tx.Exec(`UPDATE go_inbox SET begun = 1 WHERE queue = ? AND id BETWEEN ? AND ?`, queue, first, last)
}

const forget = `UPDATE go_inbox SET queue = NULL, sender = NULL, message = NULL WHERE `

// Finish takes out of a queue the rows that are begun, and the others up to last. The turn has
// ended, so no try counts against those that stay.
func Finish(tx *statedb.Tx, queue string, last int64) {
	tx.Exec(forget+`queue = ? AND (begun OR id <= ?)`, queue, last)
	tx.Exec(`UPDATE go_inbox SET tries = 0 WHERE queue = ? AND tries > 0`, queue)
}

// Drop takes out the rows between two ids that are not begun, from sender alone unless that is blank.
func (in *Inbox) Drop(queue, sender string, after, before int64) (dropped int, err error) {
	err = in.db.Write(func(tx *statedb.Tx) error {
		dropped = tx.Exec(forget+`queue = ? AND NOT begun AND sender = coalesce(?, sender) AND id > ? AND id < ?`, queue, sender, after, before)
		return nil
	})
	return dropped, err
}

// Bookmark returns a value that an adapter keeps, or "".
func (in *Inbox) Bookmark(name string) (value string, err error) {
	err = in.db.Read(func(tx *statedb.Tx) error {
		value = tx.Text(`SELECT value FROM go_bookmarks WHERE name = ?`, name)
		return nil
	})
	return value, err
}

// SetBookmark keeps a value.
func (in *Inbox) SetBookmark(name, value string) error {
	return in.db.Write(func(tx *statedb.Tx) error {
		tx.Exec(`REPLACE INTO go_bookmarks VALUES (?, ?)`, name, value)
		return nil
	})
}

// Abandon marks every message in a copy of a database as needing no answer.
func Abandon(path string) error {
	db, err := statedb.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(db.Write(func(tx *statedb.Tx) error {
		if tx.Has("go_inbox") {
			tx.Exec(`UPDATE go_inbox SET queue = NULL, message = NULL WHERE queue IS NOT NULL`)
		}
		return nil
	}), db.Close())
}
