// Package cdp speaks the Chrome DevTools Protocol, over a pipe or a WebSocket. The few methods in use are spelled
// out by their callers, since the generated bindings would add 1.8 MB to the binary and 1.4 MB to every process.
package cdp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/gorilla/websocket"
)

const maxMessage = 128 << 20

// ErrGone marks the end of a connection.
var ErrGone = errors.New("the browser has gone")

// Params are the arguments of a method.
type Params map[string]any

// Event is news from the browser, or from one of its sessions.
type Event struct {
	Session string          `json:"sessionId"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
}

// Error is a method's refusal.
type Error struct {
	Message string `json:"message"`
	Data    string `json:"data"`
}

func (e *Error) Error() string { return string(bytes.TrimSpace([]byte(e.Message + " " + e.Data))) }

type message struct {
	Event
	ID     int             `json:"id"`
	Result json.RawMessage `json:"result"`
	Error  *Error          `json:"error"`
}

// Conn is a connection to a browser. It is safe for concurrent use.
type Conn struct {
	life    context.Context
	writing sync.Mutex
	write   func([]byte) error

	mu      sync.Mutex
	lastID  int
	waiting map[int]waiter
}

type waiter struct {
	session string
	answer  chan message
}

// OverPipe talks to a browser that was started with --remote-debugging-pipe. Hear gets the events in order, and must not wait for a call.
func OverPipe(from io.Reader, to io.Writer, hear func(Event)) *Conn {
	messages := bufio.NewScanner(from)
	messages.Buffer(make([]byte, 64<<10), maxMessage)
	searched := 0 // so that a long message is not searched again for each piece of it
	messages.Split(func(data []byte, _ bool) (int, []byte, error) {
		if end := searched + bytes.IndexByte(data[searched:], 0); end >= searched {
			searched = 0
			return end + 1, data[:end], nil
		}
		searched = len(data)
		return 0, nil, nil
	})
	return open(hear, func(data []byte) error {
		_, err := to.Write(append(data, 0))
		return err
	}, func() ([]byte, error) {
		if !messages.Scan() {
			return nil, cmp.Or(messages.Err(), io.EOF)
		}
		return messages.Bytes(), nil
	})
}

// OverSocket is OverPipe for a browser that listens.
func OverSocket(socket *websocket.Conn, hear func(Event)) *Conn {
	socket.SetReadLimit(maxMessage)
	return open(hear, func(data []byte) error { return socket.WriteMessage(websocket.TextMessage, data) }, func() ([]byte, error) {
		_, data, err := socket.ReadMessage()
		return data, err
	})
}

func open(hear func(Event), write func([]byte) error, read func() ([]byte, error)) *Conn {
	life, end := context.WithCancelCause(context.Background())
	c := &Conn{life: life, write: write, waiting: map[int]waiter{}}
	go func() {
		for {
			var m message
			data, err := read()
			if err == nil {
				err = json.Unmarshal(data, &m)
			}
			if err != nil {
				end(fmt.Errorf("%w: %w", ErrGone, err))
				return
			}
			if c.deliver(m); m.Method != "" {
				hear(m.Event)
			}
		}
	}()
	return c
}

// deliver hands an answer to its call. The browser answers none of a session that has ended.
func (c *Conn) deliver(m message) {
	var ended struct{ SessionID string }
	if m.Method == "Target.detachedFromTarget" && json.Unmarshal(m.Params, &ended) == nil {
		m.Error = &Error{Message: "the page has closed"}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, w := range c.waiting {
		if id == m.ID || w.session != "" && w.session == ended.SessionID {
			delete(c.waiting, id)
			w.answer <- m
		}
	}
}

// Err is why the connection has ended, or nil.
func (c *Conn) Err() error { return context.Cause(c.life) }

// Call runs a method in a session, or with none in the browser, and decodes its answer into result unless that is nil.
func (c *Conn) Call(ctx context.Context, session, method string, params, result any) error {
	answer := make(chan message, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.waiting[id] = waiter{session, answer}
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, id)
	}()
	data, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  any    `json:"params,omitempty"`
	}{id, session, method, params})
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return err
	}
	written := make(chan error, 1)
	go func() { // a browser that is stuck does not read
		c.writing.Lock()
		defer c.writing.Unlock()
		written <- c.write(data)
	}()
	for {
		select {
		case err := <-written:
			if err != nil {
				return fmt.Errorf("%w: %w", ErrGone, err)
			}
		case m := <-answer:
			if m.Error != nil {
				return m.Error
			} else if result == nil {
				return nil
			}
			return json.Unmarshal(m.Result, result)
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.life.Done():
			return c.Err()
		}
	}
}
