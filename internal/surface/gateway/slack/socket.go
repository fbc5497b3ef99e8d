package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"hermes/internal/surface/gateway/platform"
)

const (
	pingInterval = 30 * time.Second
	silenceLimit = 2*pingInterval + 10*time.Second
	maxEnvelope  = 4 << 20
)

// envelope is a frame of Socket Mode. The library's own client is not used, as it retries by itself
// and tells nobody of pings.
type envelope struct {
	Type        string          `json:"type"`
	ID          string          `json:"envelope_id"`
	Payload     json.RawMessage `json:"payload"`
	Reason      string          `json:"reason"`
	Connections int             `json:"num_connections"`
}

// connection is the life of one socket. Only one goroutine uses it.
type connection struct {
	*adapter
	sink    platform.Sink
	socket  *websocket.Conn
	backlog backlog
}

func (a *adapter) Run(ctx context.Context, sink platform.Sink) error {
	var failures []error
	for _, w := range a.workspaces {
		if err := a.identify(ctx, w); err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) == len(a.workspaces) {
		return errors.Join(failures...)
	}
	for _, err := range failures {
		sink.Trouble(err)
	}
	for first := true; ; first = false {
		c := &connection{adapter: a, sink: sink}
		if err := c.run(ctx, first); err != nil {
			return err
		}
	}
}

// run returns nil when Slack asks for a new connection, as it does every few hours.
func (c *connection) run(ctx context.Context, first bool) error {
	if err := c.openBacklog(); err != nil {
		return err
	}
	if err := c.dial(ctx); err != nil {
		return err
	}
	var reading sync.WaitGroup
	defer reading.Wait()
	defer c.socket.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	envelopes := make(chan envelope)
	reading.Go(func() { cancel(c.read(ctx, envelopes)) })

	ping, catchUp := time.NewTicker(pingInterval), time.NewTimer(0)
	defer ping.Stop()
	defer catchUp.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ping.C:
			if err := c.socket.WriteControl(websocket.PingMessage, nil, time.Now().Add(callTimeout)); err != nil {
				return err
			}
		case <-catchUp.C:
			if pause, more := c.catchUpNext(ctx); more {
				catchUp.Reset(pause)
			}
		case e := <-envelopes:
			switch {
			case e.Type == "hello" && e.Connections > 1 && first: // later, the one just closed may still be counted
				c.sink.Trouble(fmt.Errorf("%w: Slack shares messages among this app's %d connections", platform.ErrConflict, e.Connections))
			case e.Type == "disconnect":
				return disconnection(e.Reason)
			case e.ID != "":
				if err := c.handle(ctx, e); err != nil {
					return err
				}
			}
		}
	}
}

func disconnection(reason string) error {
	switch reason {
	case "warning", "refresh_requested":
		return nil
	case "link_disabled":
		return errors.New("the app's Socket Mode was switched off; switch it on in the app's settings")
	case "too_many_websockets":
		return platform.ErrConflict
	}
	return fmt.Errorf("disconnected by Slack: %s", reason)
}

func (c *connection) dial(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, address, err := c.workspaces[0].api.StartSocketModeContext(ctx)
	if err != nil {
		return fmt.Errorf("open Socket Mode with SLACK_APP_TOKEN: %w", c.explain(err))
	}
	c.socket, err = platform.Dial(ctx, c.config, c.settings.Platform, address)
	return err
}

func (c *connection) read(ctx context.Context, envelopes chan<- envelope) error {
	c.socket.SetPongHandler(func(string) error {
		c.sink.Contact()
		return c.socket.SetReadDeadline(time.Now().Add(silenceLimit))
	})
	c.socket.SetReadLimit(maxEnvelope)
	for {
		var e envelope
		if err := errors.Join(c.socket.SetReadDeadline(time.Now().Add(silenceLimit)), c.socket.ReadJSON(&e)); err != nil {
			return fmt.Errorf("lost the connection to Slack: %w", err)
		}
		c.sink.Contact()
		select {
		case envelopes <- e:
		case <-ctx.Done():
			return nil
		}
	}
}

func (c *connection) acknowledge(e envelope) error {
	return errors.Join(c.socket.SetWriteDeadline(time.Now().Add(callTimeout)), c.socket.WriteJSON(map[string]string{"envelope_id": e.ID}))
}
