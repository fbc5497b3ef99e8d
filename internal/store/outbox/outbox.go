// Package outbox keeps each message for a chat from before it is sent until it has been.
// Anything sends a message by adding a row.
package outbox

import (
	"strings"
	"time"

	"hermes/internal/store/statedb"
)

// failuresKept is how long a message that could not be sent stays for an operator to read.
const failuresKept = 30 * 24 * time.Hour

// Outbox is one profile's outgoing messages.
type Outbox struct{ db *statedb.DB }

// Open prepares db for the outbox.
func Open(db *statedb.DB) (*Outbox, error) {
	return &Outbox{db}, db.Migrate("outbox", statedb.Script(`CREATE TABLE go_outbox (
			id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, due REAL, platform TEXT NOT NULL, chat TEXT NOT NULL, thread TEXT,
			reply_to TEXT, replaces TEXT, text TEXT, sent INTEGER NOT NULL DEFAULT 0, failure TEXT,
			file_name TEXT, as_document INTEGER, as_voice INTEGER);
		CREATE INDEX go_outbox_due ON go_outbox (platform, chat) WHERE due IS NOT NULL;
		CREATE TABLE go_outbox_files (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
		CREATE TRIGGER go_outbox_gone AFTER DELETE ON go_outbox BEGIN DELETE FROM go_outbox_files WHERE id = old.id; END`))
}

// Address is a chat, or a thread in it.
type Address struct{ Platform, Chat, Thread string }

// String spells it as `hermes send --to` takes it.
func (a Address) String() string { return strings.TrimSuffix(a.Platform+":"+a.Chat+":"+a.Thread, ":") }

// Letter is Markdown or a file on its way.
type Letter struct {
	ID   int64
	Time time.Time
	// Due keeps the gateway from a letter for a while, in which its author sends it. Zero is at once.
	Due time.Time
	Address
	ReplyTo  string
	Replaces string // a message of ours that its first piece is to take the place of
	Text     string
	Sent     int // how many of its pieces have been
	File     File
}

// File is an upload. A letter without one has no Name.
type File struct {
	Name                string
	Data                []byte
	AsDocument, AsVoice bool
}

// Add stores letters in tx, and gives each its ID and time.
func Add(tx *statedb.Tx, letters ...*Letter) {
	for _, l := range letters {
		if l.Time = time.Now(); l.Due.IsZero() {
			l.Due = time.Unix(1, 0) // whatever the clock does next
		}
		tx.Exec(`INSERT INTO go_outbox VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, 0, NULL, ?, ?, ?)`, l.Time, l.Due,
			l.Platform, l.Chat, l.Thread, l.ReplyTo, l.Replaces, l.Text, l.File.Name, l.File.AsDocument, l.File.AsVoice)
		if l.ID = tx.LastID(); l.File.Name != "" {
			tx.Exec(`INSERT INTO go_outbox_files VALUES (?, coalesce(?, x''))`, l.ID, l.File.Data)
		}
	}
}

// Post is Add in a commit of its own.
func (o *Outbox) Post(letters ...*Letter) error {
	return o.db.Write(func(tx *statedb.Tx) error {
		Add(tx, letters...)
		return nil
	})
}

// Due returns the chats that have letters to be sent now.
func (o *Outbox) Due() (chats []Address, err error) {
	err = o.db.Read(func(tx *statedb.Tx) error {
		for row := range tx.Rows(`SELECT DISTINCT platform, chat FROM go_outbox WHERE due <= ?`, time.Now()) {
			chats = append(chats, Address{Platform: row.ColumnText(0), Chat: row.ColumnText(1)})
		}
		return nil
	})
	return chats, err
}

// Next returns the first letter that is due in a chat or its threads, or nil.
func (o *Outbox) Next(chat Address) (next *Letter, err error) {
	err = o.db.Read(func(tx *statedb.Tx) error {
		for r := range tx.Rows(`SELECT id, time, thread, reply_to, replaces, text, sent, file_name, as_document, as_voice, data
			FROM go_outbox LEFT JOIN go_outbox_files USING (id) WHERE platform = ? AND chat = ? AND due <= ? ORDER BY id LIMIT 1`,
			chat.Platform, chat.Chat, time.Now()) {
			chat.Thread = r.ColumnText(2)
			next = &Letter{
				ID: r.ColumnInt64(0), Time: r.Time(1), Address: chat, ReplyTo: r.ColumnText(3), Replaces: r.ColumnText(4), Text: r.ColumnText(5), Sent: r.ColumnInt(6),
				File: File{Name: r.ColumnText(7), AsDocument: r.ColumnBool(8), AsVoice: r.ColumnBool(9), Data: r.ColumnBlob(10, nil)},
			}
		}
		return nil
	})
	return next, err
}

// Hold keeps a letter that is due from every other sender until its Due, and reports whether none was quicker.
func (o *Outbox) Hold(l *Letter) (held bool, err error) {
	err = o.db.Write(func(tx *statedb.Tx) error {
		held = tx.Exec(`UPDATE go_outbox SET due = ? WHERE id = ? AND due <= ?`, l.Due, l.ID, time.Now()) > 0
		return nil
	})
	return held && err == nil, err
}

// Progress records how many of a letter's pieces have been sent.
func (o *Outbox) Progress(id int64, sent int) error {
	return o.exec(`UPDATE go_outbox SET sent = ? WHERE id = ?`, sent, id)
}

// Done forgets a letter that has been sent.
func (o *Outbox) Done(id int64) error { return o.exec(`DELETE FROM go_outbox WHERE id = ?`, id) }

// Fail gives up on a letter, and keeps its text with the reason.
func (o *Outbox) Fail(id int64, reason string) error {
	return o.db.Write(func(tx *statedb.Tx) error {
		tx.Exec(`DELETE FROM go_outbox WHERE due IS NULL AND time < ?`, time.Now().Add(-failuresKept))
		tx.Exec(`DELETE FROM go_outbox_files WHERE id = ?`, id)
		tx.Exec(`UPDATE go_outbox SET due = NULL, failure = ? WHERE id = ?`, reason, id)
		return nil
	})
}

// Fate tells what has become of the letters from first to last: how many are still to be sent, and why the others failed.
func (o *Outbox) Fate(first, last int64) (unsent int, failures []string, err error) {
	err = o.db.Read(func(tx *statedb.Tx) error {
		for row := range tx.Rows(`SELECT due IS NULL, failure FROM go_outbox WHERE id BETWEEN ? AND ?`, first, last) {
			if row.ColumnBool(0) {
				failures = append(failures, row.ColumnText(1))
			} else {
				unsent++
			}
		}
		return nil
	})
	return unsent, failures, err
}

func (o *Outbox) exec(statement string, args ...any) error {
	return o.db.Write(func(tx *statedb.Tx) error {
		tx.Exec(statement, args...)
		return nil
	})
}
