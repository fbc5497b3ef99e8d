package feishu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"hermes/internal/surface/gateway/platform"
	"hermes/internal/text/plainjson"
)

const (
	// longestPing is shorter than the two minutes that Feishu asks for, to find a dead connection sooner.
	longestPing   = time.Minute
	maxFragments  = 256
	maxUnfinished = 16 << 20 // bytes of fragments that wait for the rest
)

// pace is what Feishu says of pings, on connecting and in each pong.
type pace struct{ PingInterval int }

// connection is the life of one long connection.
type connection struct {
	*receiver
	socket   *websocket.Conn
	service  uint64
	interval atomic.Int64
	writing  sync.Mutex

	fragments  map[string][][]byte
	unfinished int
}

func (r *receiver) listen(ctx context.Context) error {
	c := &connection{receiver: r}
	if err := c.dial(ctx); err != nil {
		return fmt.Errorf("open the long connection: %w", err)
	}
	var pinging sync.WaitGroup
	defer pinging.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	context.AfterFunc(ctx, func() { c.socket.Close() })
	pinging.Go(func() { cancel(c.ping(ctx)) })
	cancel(fmt.Errorf("lost the connection to Feishu: %w", c.read(ctx)))
	return context.Cause(ctx)
}

func (c *connection) dial(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var answer struct {
		Data struct {
			URL          string
			ClientConfig pace
		}
	}
	err := c.exchange(ctx, jsonRequest(http.MethodPost, "/callback/ws/endpoint",
		map[string]string{"AppID": c.settings.AppID, "AppSecret": c.settings.AppSecret}), "", &answer)
	if err != nil {
		return err
	}
	if address, err := url.Parse(answer.Data.URL); err == nil { // Dial refuses any other
		c.service, _ = strconv.ParseUint(address.Query().Get("service_id"), 10, 32)
	}
	c.interval.Store(int64(longestPing))
	c.follow(answer.Data.ClientConfig)
	c.socket, err = platform.Dial(ctx, c.config, c.settings.Platform, answer.Data.URL)
	return err
}

func (c *connection) follow(p pace) {
	if p.PingInterval > 0 {
		c.interval.Store(int64(min(time.Duration(p.PingInterval)*time.Second, longestPing)))
	}
}

func (c *connection) write(frame Frame) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return errors.Join(c.socket.SetWriteDeadline(time.Now().Add(callTimeout)), c.socket.WriteMessage(websocket.BinaryMessage, frame.Encode()))
}

func (c *connection) ping(ctx context.Context) error {
	for {
		if err := c.write(Frame{Method: Control, Service: c.service, Headers: []Header{{"type", "ping"}}}); err != nil {
			return err
		}
		if !platform.Pause(ctx, time.Duration(c.interval.Load())) {
			return nil
		}
	}
}

func (c *connection) read(ctx context.Context) error {
	c.socket.SetReadLimit(maxAnswer)
	for {
		if err := c.socket.SetReadDeadline(time.Now().Add(2*time.Duration(c.interval.Load()) + 10*time.Second)); err != nil {
			return err
		}
		_, data, err := c.socket.ReadMessage()
		if err != nil {
			return err
		}
		c.sink.Contact()
		switch frame, err := DecodeFrame(data); {
		case err != nil:
			c.sink.Trouble(err)
		case frame.Method == Control:
			if p := new(pace); json.Unmarshal(frame.Payload, p) == nil {
				c.follow(*p)
			}
		case frame.Header("type") == "event":
			if err := c.answer(ctx, frame); err != nil {
				return err
			}
		}
	}
}

// answer handles an event once it is whole. Any code but 200 has it sent again.
func (c *connection) answer(ctx context.Context, frame Frame) error {
	payload := c.join(frame)
	if payload == nil {
		return nil
	}
	started := time.Now()
	reply := struct {
		Code int    `json:"code"`
		Data []byte `json:"data"`
	}{Code: http.StatusOK}
	var err error
	if reply.Data, err = c.handle(ctx, payload); err != nil {
		reply.Code = http.StatusInternalServerError
	}
	frame.Payload = plainjson.Encode(reply)
	frame.Headers = append(frame.Headers, Header{"biz_rt", strconv.FormatInt(time.Since(started).Milliseconds(), 10)})
	return c.write(frame)
}

// join returns nil until it has every fragment of an event.
func (c *connection) join(frame Frame) []byte {
	sum, _ := strconv.Atoi(frame.Header("sum"))
	seq, _ := strconv.Atoi(frame.Header("seq"))
	if sum <= 1 {
		return frame.Payload
	}
	if sum > maxFragments || seq < 0 || seq >= sum {
		c.sink.Trouble(fmt.Errorf("skipped fragment %d of %d", seq, sum))
		return nil
	}
	if len(c.fragments) == 0 || len(c.fragments) > maxFragments || c.unfinished > maxUnfinished { // what is dropped is sent again
		c.fragments, c.unfinished = map[string][][]byte{}, 0
	}
	id := frame.Header("message_id")
	if len(c.fragments[id]) != sum {
		c.fragments[id] = make([][]byte, sum)
	}
	parts := c.fragments[id]
	parts[seq] = frame.Payload
	c.unfinished += len(frame.Payload)
	if slices.ContainsFunc(parts, func(part []byte) bool { return part == nil }) {
		return nil
	}
	delete(c.fragments, id)
	return bytes.Join(parts, nil)
}
