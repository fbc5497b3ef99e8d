// Package audit keeps a row for every tool call: who asked for it, who allowed it, and what came of it.
// The rows outlive their sessions.
package audit

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"hermes/internal/store/statedb"
)

// Verdict is what the gate made of a call.
type Verdict string

const (
	Allowed  Verdict = "allowed"  // it met no rule
	Approved Verdict = "approved" // it needed approval and got it
	Denied   Verdict = "denied"   // it needed approval and did not get it
	Blocked  Verdict = "blocked"  // it met a limit that no approval lifts
	Invalid  Verdict = "invalid"  // it never reached a decision: bad arguments, or an interrupted turn
)

// Verdicts lists them all.
func Verdicts() []Verdict { return []Verdict{Allowed, Approved, Denied, Blocked, Invalid} }

// Started is the outcome of a call that is running, or that a crash cut off.
const Started = "started"

const maxText = 64 << 10

// Entry is one call.
type Entry struct {
	ID        int64     `json:"id"`
	Time      time.Time `json:"time"`
	User      string    `json:"user"`
	Surface   string    `json:"surface"`
	Session   string    `json:"session_id"`
	Host      string    `json:"host"`
	Tool      string    `json:"tool"`
	Action    string    `json:"action"`
	Verdict   Verdict   `json:"verdict"`
	Rule      string    `json:"rule,omitempty"`
	DecidedBy string    `json:"decided_by,omitempty"`
	Outcome   string    `json:"outcome"`
}

// Log is one profile's audit.
type Log struct {
	db        *statedb.DB
	retention time.Duration
	sweptAt   atomic.Int64 // epoch seconds
}

// Open prepares db for the audit. Rows expire after retentionDays, or never if that is 0.
func Open(db *statedb.DB, retentionDays int) (*Log, error) {
	err := db.Migrate("audit", statedb.Script(`CREATE TABLE go_audit (
		id INTEGER PRIMARY KEY, time REAL NOT NULL, user TEXT, surface TEXT, session_id TEXT, host TEXT,
		tool TEXT, action TEXT, verdict TEXT NOT NULL, rule TEXT, decided_by TEXT, outcome TEXT)`))
	const century = 36500 // more would overflow a Duration
	return &Log{db: db, retention: time.Duration(min(retentionDays, century)) * 24 * time.Hour}, err
}

// Begin commits the entry of a call that is about to run, and gives it its ID.
func (l *Log) Begin(e *Entry) error {
	return l.db.Write(func(tx *statedb.Tx) error {
		e.ID = l.insert(tx, *e)
		return nil
	})
}

// End records a call's outcome, whether or not it was begun. That is part of the database's
// next commit, which is that of the call's result.
func (l *Log) End(e Entry) {
	l.db.Queue(func(tx *statedb.Tx) {
		if e.ID == 0 {
			l.insert(tx, e)
		} else {
			tx.Exec(`UPDATE go_audit SET outcome = ? WHERE id = ?`, clip(e.Outcome), e.ID)
		}
	})
}

// Flush commits the outcomes that no other commit follows.
func (l *Log) Flush() error { return l.db.Flush() }

func (l *Log) insert(tx *statedb.Tx, e Entry) (id int64) {
	l.sweep(tx, e.Time)
	tx.Exec(`INSERT INTO go_audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		e.Time, e.User, e.Surface, e.Session, e.Host, clip(e.Tool), clip(e.Action), string(e.Verdict), e.Rule, e.DecidedBy, clip(e.Outcome))
	return tx.LastID()
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return fmt.Sprintf("%.*s [... %d bytes in all]", maxText, text, len(text))
}

// sweep deletes expired rows, at most once an hour. Ids follow time, so it reads no others.
func (l *Log) sweep(tx *statedb.Tx, now time.Time) {
	if l.retention == 0 || now.Unix()-l.sweptAt.Load() < 3600 {
		return
	}
	l.sweptAt.Store(now.Unix())
	tx.Exec(`DELETE FROM go_audit WHERE id < coalesce((SELECT id FROM go_audit WHERE time >= ? ORDER BY id LIMIT 1), 1 << 62)`, now.Add(-l.retention))
}

// Filter selects entries. A zero field selects all; Session may be the start of an id.
type Filter struct {
	User, Tool, Session string
	Verdict             Verdict
	Since, Until        time.Time
	Before              int64 // an entry's ID
	Limit               int
}

// List returns the newest entries that match, oldest first.
func (l *Log) List(f Filter) (entries []Entry, err error) {
	err = l.db.Read(func(tx *statedb.Tx) error {
		for row := range tx.Rows(`SELECT * FROM go_audit WHERE (?1 IS NULL OR user = ?1) AND (?2 IS NULL OR tool = ?2)
			AND (?3 IS NULL OR instr(session_id, ?3) = 1) AND (?4 IS NULL OR verdict = ?4)
			AND (?5 IS NULL OR time >= ?5) AND (?6 IS NULL OR time < ?6) AND id < ?8
			ORDER BY id DESC LIMIT coalesce(nullif(?7, 0), -1)`, f.User, f.Tool, f.Session, string(f.Verdict), f.Since, f.Until, f.Limit, cmp.Or(f.Before, math.MaxInt64)) {
			text := row.ColumnText
			entries = append(entries, Entry{row.ColumnInt64(0), row.Time(1), text(2), text(3), text(4), text(5),
				text(6), text(7), Verdict(text(8)), text(9), text(10), text(11)})
		}
		return nil
	})
	slices.Reverse(entries)
	return entries, err
}
