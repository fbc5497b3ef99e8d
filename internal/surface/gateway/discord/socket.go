package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"hermes/internal/surface/gateway/platform"
)

// The gateway's opcodes.
const (
	opDispatch       = 0
	opHeartbeat      = 1
	opIdentify       = 2
	opResume         = 6
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10
	opHeartbeatAck   = 11
)

const (
	intents       = 1<<0 | 1<<9 | 1<<12 | 1<<15 // servers, their messages, direct messages, message content
	socketTimeout = 30 * time.Second
	// Discord resets the token of a bot that uses up the day's logins.
	spareLogins = 10
)

var (
	errReconnect = errors.New("asked by Discord to connect anew")
	errNoSession = errors.New("the session with Discord has ended")
)

// session is what lasts from one connection to the next.
type session struct {
	id, url  string
	handled  int64    // the last event that needs no replay
	unread   []string // the direct chats yet to be caught up on
	me       string
	roles    map[string]string // the bot's own, by server
	channels map[string]channel
}

type frame struct {
	Op   int             `json:"op"`
	Data json.RawMessage `json:"d"`
	Seq  int64           `json:"s"`
	Name string          `json:"t"`
}

func (a *adapter) Run(ctx context.Context, sink platform.Sink) error {
	for {
		began := time.Now()
		err := (&connection{adapter: a, sink: sink}).run(ctx)
		if ctx.Err() != nil {
			a.session = session{} // so the next Run catches up from the bookmarks
			return ctx.Err()
		}
		// Discord ends a healthy connection every few hours, which is no news.
		if routine := a.session.id != "" && (errors.Is(err, errReconnect) || errors.As(err, new(*websocket.CloseError))); !routine || time.Since(began) < time.Minute {
			return err
		}
	}
}

type connection struct {
	*adapter
	sink     platform.Sink
	socket   *websocket.Conn
	writing  sync.Mutex
	received atomic.Int64 // the last event's number
	unacked  atomic.Bool
}

func (c *connection) run(ctx context.Context) error {
	interval, err := c.open(ctx)
	if err != nil {
		return err
	}
	alive, fail := context.WithCancelCause(ctx)
	// Events are handled apart from their reading, so that heartbeats go on during a long catch-up.
	events := make(chan frame, 256)
	var group sync.WaitGroup
	group.Go(func() { fail(c.beat(alive, interval)); c.socket.Close() })
	group.Go(func() { fail(c.read(alive, events)); close(events) })
	defer group.Wait()
	defer fail(nil)
	for event := range events {
		if err := c.dispatch(ctx, event); err != nil {
			return err
		}
		c.session.handled = event.Seq
	}
	return c.explain(context.Cause(alive))
}

// open connects, and resumes the session if there is one.
func (c *connection) open(ctx context.Context) (interval time.Duration, err error) {
	var gateway struct {
		URL    string `json:"url"`
		Logins struct {
			Remaining  int   `json:"remaining"`
			ResetAfter int64 `json:"reset_after"`
		} `json:"session_start_limit"`
	}
	if gateway.URL = c.session.url; gateway.URL == "" {
		if err := c.call(ctx, http.MethodGet, "/gateway/bot", nil, &gateway); err != nil {
			return 0, err
		}
		if c.session.id == "" && gateway.Logins.Remaining < spareLogins {
			return 0, fmt.Errorf("the bot has used up the day's logins to Discord: %w", platform.RateLimit{Wait: time.Duration(gateway.Logins.ResetAfter) * time.Millisecond})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, socketTimeout)
	defer cancel()
	if c.socket, err = platform.Dial(ctx, c.config, c.settings.Platform, strings.TrimSuffix(gateway.URL, "/")+"/?v=10&encoding=json"); err != nil {
		c.session.url = "" // that host may be gone for good
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { c.socket.Close() })()
	c.socket.SetReadLimit(maxAnswer)
	var hello struct {
		Op   int `json:"op"`
		Data struct {
			Interval int64 `json:"heartbeat_interval"`
		} `json:"d"`
	}
	if err = c.socket.ReadJSON(&hello); err == nil && (hello.Op != opHello || hello.Data.Interval <= 0) {
		err = errors.New("no hello came")
	}
	if err == nil {
		err = c.logIn()
	}
	if err != nil {
		c.socket.Close()
		return 0, unreached(err)
	}
	return time.Duration(hello.Data.Interval) * time.Millisecond, nil
}

func (c *connection) logIn() error {
	if c.session.id != "" {
		c.received.Store(c.session.handled)
		return c.write(opResume, struct {
			Token   string `json:"token"`
			Session string `json:"session_id"`
			Seq     int64  `json:"seq"`
		}{c.settings.Token, c.session.id, c.session.handled})
	}
	return c.write(opIdentify, struct {
		Token      string            `json:"token"`
		Intents    int               `json:"intents"`
		Properties map[string]string `json:"properties"`
	}{c.settings.Token, intents, map[string]string{"os": runtime.GOOS, "browser": "hermes", "device": "hermes"}})
}

func (c *connection) write(op int, data any) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(socketTimeout))
	return c.socket.WriteJSON(struct {
		Op   int `json:"op"`
		Data any `json:"d"`
	}{op, data})
}

// heartbeat leaves a failure to the reader, which may yet learn its reason.
func (c *connection) heartbeat() {
	var last *int64
	if seq := c.received.Load(); seq > 0 {
		last = &seq
	}
	_ = c.write(opHeartbeat, last)
}

func (c *connection) beat(ctx context.Context, interval time.Duration) error {
	for wait := rand.N(interval); platform.Pause(ctx, wait); wait = interval {
		if c.unacked.Swap(true) {
			return errors.New("a heartbeat to Discord got no answer; connecting anew")
		}
		c.heartbeat()
	}
	return nil
}

func (c *connection) read(ctx context.Context, events chan<- frame) error {
	for {
		var f frame
		if err := c.socket.ReadJSON(&f); err != nil {
			return fmt.Errorf("lost the connection to Discord: %w", err)
		}
		switch f.Op {
		case opDispatch:
			c.received.Store(f.Seq)
			select {
			case events <- f:
			case <-ctx.Done():
				return nil
			}
		case opHeartbeat:
			c.heartbeat()
		case opHeartbeatAck:
			c.unacked.Store(false)
			c.sink.Contact()
		case opReconnect:
			return errReconnect
		case opInvalidSession:
			if string(f.Data) == "true" {
				return errReconnect
			}
			return errNoSession
		}
	}
}

// explain says what to do about the end of a connection, and forgets a session that cannot be resumed.
func (c *connection) explain(err error) error {
	switch closed, _ := errors.AsType[*websocket.CloseError](err); {
	case errors.Is(err, errNoSession):
	case closed == nil:
		return err
	case closed.Code == 4004:
		err = errors.New(badToken)
	case closed.Code == 4014:
		err = errors.New("turn on Message Content Intent under Bot in Discord's Developer Portal; the bot cannot connect without it")
	case closed.Code != 4003 && closed.Code < 4007, closed.Code == 4008:
		return err
	}
	c.session = session{}
	return err
}
