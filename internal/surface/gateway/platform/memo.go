package platform

import (
	"errors"
	"sync"
)

const memoSize = 2000

// Memo remembers what a service said of an id, such as a user's name. It starts afresh when full.
type Memo[V any] struct {
	mu     sync.Mutex
	values map[string]V
}

// Get asks for what it does not know. A Refusal counts as an answer, the zero value; another
// error gives that too, and is forgotten.
func (m *Memo[V]) Get(id string, ask func() (V, error)) V {
	value, known := m.Known(id)
	if !known {
		var err error
		if value, err = ask(); err == nil || errors.As(err, new(Refusal)) {
			m.Set(id, value)
		}
	}
	return value
}

// Known asks nobody.
func (m *Memo[V]) Known(id string) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, known := m.values[id]
	return value, known
}

// Set remembers a value.
func (m *Memo[V]) Set(id string, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || len(m.values) >= memoSize {
		m.values = map[string]V{}
	}
	m.values[id] = value
}
