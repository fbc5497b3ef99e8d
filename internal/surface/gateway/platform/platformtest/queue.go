package platformtest

import (
	"context"
	"slices"
	"sync"
	"time"
)

// ackTimeout is how long Slack and Feishu wait for an acknowledgement.
const ackTimeout = 3 * time.Second

// Queue holds events until they are acknowledged. Its zero value is ready.
type Queue struct {
	mu      sync.Mutex
	events  []Event
	changed chan struct{}
}

// Event is something to deliver. One that is sent Once is not sent again.
type Event struct {
	ID      string
	Payload []byte
	Once    bool
}

// Push adds an event.
func (q *Queue) Push(event Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.events = append(q.events, event)
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

// Ack removes an event.
func (q *Queue) Ack(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.events = slices.DeleteFunc(q.events, func(event Event) bool { return event.ID == id })
}

// GiveUp drops every event, as a service does once its retries are spent.
func (q *Queue) GiveUp() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.events = nil
}

// Unacknowledged counts the events that wait.
func (q *Queue) Unacknowledged() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.events)
}

// Deliver sends one connection each event that waits, and again if it waits on, until ctx ends or send fails.
func (q *Queue) Deliver(ctx context.Context, send func(Event) error) {
	sent := map[string]time.Time{}
	for {
		q.mu.Lock()
		if q.changed == nil {
			q.changed = make(chan struct{})
		}
		events, changed := slices.Clone(q.events), q.changed
		q.mu.Unlock()
		for _, event := range events {
			if time.Since(sent[event.ID]) < ackTimeout {
				continue
			}
			if sent[event.ID] = time.Now(); ctx.Err() != nil || send(event) != nil {
				return
			}
			if event.Once {
				q.Ack(event.ID)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(ackTimeout / 3):
		}
	}
}
