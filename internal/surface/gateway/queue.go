package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/inbox"
	"hermes/internal/store/statedb"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/turn"
)

const (
	// sideQueue ends the name of the queue for the commands that work while a session's turn runs.
	sideQueue = " side"
	// burst is how close together messages must come to count as parts of one.
	burst = 600 * time.Millisecond
	// longText may be the first part of what a client has split.
	longText = 1900
	maxBatch = 50
)

var (
	errInterrupted = errors.New("a new message came")
	errStopped     = errors.New("/stop")
)

// queue is the worker of one session key. It exists while the inbox has rows for it.
type queue struct {
	woken   bool
	running *running
}

// running is the turn that a queue is at.
type running struct {
	caller  turn.Caller
	last    int64 // the newest row that it answers
	started time.Time
	cancel  context.CancelCauseFunc
	chat    *profile.Chat
	acked   time.Time
}

// item is a row of the inbox, opened.
type item struct {
	inbox.Row
	envelope envelope
}

func (t *tenant) isBusy(key string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.queues[key] != nil
}

// wake makes sure that a queue's rows get their turns.
func (t *tenant) wake(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if q := t.queues[key]; q != nil {
		q.woken = true
		return
	}
	// A gateway that stops still hears /stop, for as long as there is a turn to stop.
	if t.draining && t.queues[strings.TrimSuffix(key, sideQueue)] == nil {
		return
	}
	q := &queue{}
	t.queues[key] = q
	t.workers.Go(func() {
		for more := true; more; {
			more = false // also after a panic, or a failure of the database: the next tick tries again
			t.contain(func() { more = t.work(key, q) })
			t.mu.Lock()
			if more, q.woken, q.running = (more || q.woken) && !t.draining, false, nil; !more {
				delete(t.queues, key)
			}
			t.mu.Unlock()
		}
	})
}

// work answers the next messages of a queue, and reports whether there may be more.
func (t *tenant) work(key string, q *queue) bool {
	batch := t.nextBatch(key)
	if len(batch) == 0 {
		return false
	}
	// A first message is answered at once, unless it looks like the first of several.
	if last := batch[len(batch)-1]; len(last.envelope.Attachments) > 0 || len(last.envelope.Text) >= longText {
		if wait := min(burst-time.Since(last.Time), burst); wait > 0 && len(batch) < maxBatch {
			return platform.Pause(t.turns, wait)
		}
	}
	l := t.link(batch[0].envelope.Platform)
	return l != nil && (&exchange{tenant: t, link: l, queue: q, batch: batch, envelope: batch[len(batch)-1].envelope}).run()
}

// nextBatch returns the rows that make one turn: those that a restart cut off, or else one sender's
// messages that belong together.
func (t *tenant) nextBatch(key string) (batch []item) {
	rows, err := t.inbox.Waiting(key, maxBatch)
	if t.note("reading the inbox", err) {
		return nil
	}
	for _, row := range rows {
		next := item{Row: row}
		if t.note("reading a stored message", json.Unmarshal(row.Message, &next.envelope)) && len(batch) == 0 {
			t.commit(next.envelope, func(tx *statedb.Tx) { inbox.Finish(tx, key, row.ID) })
			return nil
		}
		if len(batch) > 0 && !belongTogether(batch[len(batch)-1], next) {
			break
		}
		batch = append(batch, next)
	}
	return batch
}

func belongTogether(a, b item) bool {
	if a.Begun {
		return b.Begun
	}
	isCommand := func(i item) bool {
		return i.envelope.Pursue || strings.HasPrefix(strings.TrimSpace(i.envelope.Text), "/")
	}
	return a.Sender == b.Sender && !slices.ContainsFunc([]item{a, b}, isCommand) && a.Tries < suspectTries &&
		(b.envelope.Mode != enqueue || b.Time.Sub(a.Time) < burst && (len(a.envelope.Attachments) > 0 || len(a.envelope.Text) >= longText))
}

// commit reports whether a change that is made for a message was stored.
func (t *tenant) commit(e envelope, change func(*statedb.Tx)) bool {
	return !t.cannotSave(e, "writing to the database", t.db.Write(func(tx *statedb.Tx) error {
		change(tx)
		return nil
	}))
}

// bargeIn applies a message that has just been stored to the turn that is running, if one is.
// Nobody interrupts or steers another's turn.
func (t *tenant) bargeIn(cfg *config.Config, e envelope, row inbox.Row, role turn.Role, command string) {
	t.mu.Lock()
	var r running
	if q := t.queues[e.Key]; q != nil && q.running != nil && q.running.last < row.ID {
		if r = *q.running; time.Since(r.started) > burst {
			q.running.acked = time.Now()
		}
	}
	t.mu.Unlock()
	if r.cancel == nil {
		return
	}
	own := r.caller == turn.Caller{ID: e.From.ID, Surface: e.Platform, Role: role}
	ack := cfg.Say("⏳ Queued for after this turn.", "⏳ 已排队，将在本轮结束后处理。")
	switch {
	case own && (command == "new" && !e.Shared || command == "" && e.Mode == interrupt):
		r.cancel(errInterrupted)
		ack = cfg.Say("⚡ Interrupted, to read this first.", "⚡ 已中断，先处理这条消息。")
	case own && command == "" && e.Mode == steer && len(e.Attachments) == 0 && r.chat != nil &&
		r.chat.Steer(t.input(cfg, r.caller, []item{{row, e}})):
		ack = cfg.Say("↪ The agent will read that at its next step.", "↪ 智能体会在下一步读到这条消息。")
	}
	if cfg.Display.BusyAckEnabled && time.Since(r.started) > burst && time.Since(r.acked) > 30*time.Second {
		t.tell(e, ack)
	}
}
