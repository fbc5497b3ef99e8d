package webhooks

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/outbox"
	"hermes/internal/store/statedb"
)

// The values of Delivery.Status.
const (
	Waiting = "waiting"
	Begun   = "begun" // its session has its message
	OK      = "ok"
	Failed  = "error"
)

const (
	replayWindow = time.Hour
	maxWaiting   = 1000 // for a route
)

// Delivery is an event that a route has accepted.
type Delivery struct {
	ID       int64     `json:"id"`
	Route    string    `json:"route"`
	Key      string    `json:"delivery_id,omitempty"` // the sender's id for it
	Digest   string    `json:"-"`                     // of what the sender signed
	Event    string    `json:"event,omitempty"`
	Received time.Time `json:"received"`
	Direct   bool      `json:"deliver_only"`
	// Text is the prompt, or the message of a direct one. It goes when the delivery ends.
	Text    string               `json:"-"`
	Target  config.WebhookTarget `json:"-"`
	Status  string               `json:"status"`
	Starts  int                  `json:"-"` // that had no orderly end
	Session string               `json:"session_id,omitempty"`
	Error   string               `json:"error,omitempty"`
	// Its letters in the outbox.
	FirstLetter int64 `json:"-"`
	LastLetter  int64 `json:"-"`
}

// Ended reports whether nothing is left to do for it.
func (d Delivery) Ended() bool { return d.Status == OK || d.Status == Failed }

// Queue is one profile's deliveries, from before they are acknowledged.
type Queue struct{ DB *statedb.DB }

// OpenQueue prepares db for them.
func OpenQueue(db *statedb.DB) (Queue, error) {
	return Queue{db}, db.Migrate("webhooks", statedb.Script(`CREATE TABLE go_webhooks (
			id INTEGER PRIMARY KEY AUTOINCREMENT, route TEXT NOT NULL, key TEXT, digest TEXT, event TEXT, received REAL NOT NULL, direct INTEGER NOT NULL,
			text TEXT, target TEXT, status TEXT NOT NULL, starts INTEGER NOT NULL DEFAULT 0, session_id TEXT, error TEXT,
			first_letter INTEGER, last_letter INTEGER, ended REAL, alerted INTEGER NOT NULL DEFAULT 0);
		CREATE INDEX go_webhooks_recent ON go_webhooks (route, received);
		CREATE INDEX go_webhooks_key ON go_webhooks (route, key);
		CREATE INDEX go_webhooks_digest ON go_webhooks (route, digest);
		CREATE INDEX go_webhooks_open ON go_webhooks (direct, id) WHERE ended IS NULL;
		CREATE INDEX go_webhooks_ended ON go_webhooks (ended)`))
}

// Why a delivery is not accepted.
var (
	ErrDuplicate = errors.New("it has come before")
	ErrTooMany   = errors.New("too many deliveries")
)

// Accept stores d and gives it its ID. A message that could not be sent may come again.
func (q Queue) Accept(d *Delivery, perMinute int) error {
	var refusal error
	err := q.DB.Write(func(tx *statedb.Tx) error {
		seen := func(column, value string) bool {
			return tx.Text(`SELECT id FROM go_webhooks INDEXED BY go_webhooks_`+column+` WHERE route = ? AND `+column+` = ? AND (received > ? OR ended IS NULL)
				AND NOT (direct AND status = ?)`, d.Route, value, d.Received.Add(-replayWindow), Failed) != ""
		}
		switch {
		case seen("key", d.Key) || seen("digest", d.Digest):
			refusal = ErrDuplicate
		case tx.Text(`SELECT id FROM go_webhooks WHERE route = ? AND received > ? LIMIT 1 OFFSET ?`, d.Route, d.Received.Add(-time.Minute), perMinute-1) != "":
			refusal = fmt.Errorf("%w: the route takes %d a minute (rate_limit)", ErrTooMany, perMinute)
		case tx.Text(`SELECT id FROM go_webhooks INDEXED BY go_webhooks_open WHERE ended IS NULL AND route = ? LIMIT 1 OFFSET ?`, d.Route, maxWaiting-1) != "":
			refusal = fmt.Errorf("%w: %d are waiting", ErrTooMany, maxWaiting)
		default:
			target, _ := json.Marshal(d.Target) // it is only strings
			tx.Exec(`INSERT INTO go_webhooks (route, key, digest, event, received, direct, text, target, status) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
				d.Route, d.Key, d.Digest, d.Event, d.Received, d.Direct, d.Text, json.RawMessage(target), Waiting)
			d.ID = tx.LastID()
		}
		return nil
	})
	return errors.Join(err, refusal)
}

// Open returns the oldest deliveries of one kind that have not ended.
func (q Queue) Open(direct bool, limit int) ([]Delivery, error) {
	return q.read(`INDEXED BY go_webhooks_open WHERE ended IS NULL AND direct = ? ORDER BY id LIMIT ?`, direct, limit)
}

// Get returns a delivery, which has no ID if it is gone.
func (q Queue) Get(id int64) (Delivery, error) {
	found, err := q.read(`WHERE id = ?`, id)
	return append(found, Delivery{})[0], err
}

// History returns the newest deliveries of a route, or of all. One whose letters were refused shows as failed.
func (q Queue) History(route string, limit int) ([]Delivery, error) {
	box, err := outbox.Open(q.DB)
	if err != nil {
		return nil, err
	}
	found, err := q.read(`WHERE coalesce(route = ?, 1) ORDER BY id DESC LIMIT ?`, route, limit)
	for i, d := range found {
		_, failures, fateErr := box.Fate(d.FirstLetter, d.LastLetter)
		if err = errors.Join(err, fateErr); len(failures) > 0 {
			found[i].Status, found[i].Error = Failed, "not delivered: "+failures[0]
		}
	}
	return found, err
}

// Count records a start of a delivery's turn, or with -1 that the last one ended in good order.
func (q Queue) Count(d Delivery, starts int) error {
	return q.DB.Write(func(tx *statedb.Tx) error {
		tx.Exec(`UPDATE go_webhooks SET starts = starts + ?, session_id = ? WHERE id = ?`, starts, d.Session, d.ID)
		return nil
	})
}

// Begin marks a delivery as Begun.
func Begin(tx *statedb.Tx, id int64) {
	tx.Exec(`UPDATE go_webhooks SET status = ? WHERE id = ?`, Begun, id)
}

// End records how a delivery ended. Alert is true for a route's first failure in an hour.
func End(tx *statedb.Tx, d Delivery) (alert bool) {
	now := time.Now()
	alert = d.Status == Failed && tx.Text(`SELECT id FROM go_webhooks INDEXED BY go_webhooks_ended WHERE ended > ? AND route = ? AND alerted`, now.Add(-time.Hour), d.Route) == ""
	tx.Exec(`UPDATE go_webhooks SET status = ?, error = ?, first_letter = ?, last_letter = ?, ended = ?, alerted = ?, text = NULL WHERE id = ?`,
		d.Status, d.Error, d.FirstLetter, d.LastLetter, now, alert, d.ID)
	return alert
}

// Prune forgets what ended before cutoff, once erase has removed its sessions.
func (q Queue) Prune(cutoff time.Time, erase func(sessions ...string) error) error {
	var sessions []string
	err := q.DB.Read(func(tx *statedb.Tx) error {
		sessions = tx.Texts(`SELECT session_id FROM go_webhooks WHERE ended < ? AND session_id IS NOT NULL`, cutoff)
		return nil
	})
	if err == nil && len(sessions) > 0 {
		err = erase(sessions...)
	}
	if err != nil {
		return err
	}
	return q.DB.Write(func(tx *statedb.Tx) error {
		tx.Exec(`DELETE FROM go_webhooks WHERE ended < ?`, cutoff)
		return nil
	})
}

func (q Queue) read(clauses string, args ...any) (found []Delivery, err error) {
	err = q.DB.Read(func(tx *statedb.Tx) error {
		for r := range tx.Rows(`SELECT id, route, key, event, received, direct, text, status, starts, session_id, error, first_letter, last_letter, target
			FROM go_webhooks `+clauses, args...) {
			text := r.ColumnText
			d := Delivery{
				ID: r.ColumnInt64(0), Route: text(1), Key: text(2), Event: text(3), Received: r.Time(4), Direct: r.ColumnBool(5), Text: text(6), Status: text(7),
				Starts: r.ColumnInt(8), Session: text(9), Error: text(10), FirstLetter: r.ColumnInt64(11), LastLetter: r.ColumnInt64(12),
			}
			if err := json.Unmarshal([]byte(text(13)), &d.Target); err != nil {
				return err
			}
			found = append(found, d)
		}
		return nil
	})
	return found, err
}
