package llm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"
)

// Limits on one reply. The longest that models write today is about half a megabyte.
const (
	MaxReply  = 4 << 20   // text, reasoning and arguments together
	maxEvent  = 16 << 20  // one event, or a reply that is not streamed
	maxStream = 256 << 20 // all bytes, with their framing
)

func tooLarge(what string, limit int) *Error {
	return &Error{
		Class: TooLarge, Words: fmt.Sprintf("%s passed the limit of %d MB", what, limit>>20),
		Remedy: "The model is probably repeating itself; bound it with `hermes config set model.max_tokens 8192`",
	}
}

// read decodes a reply by what it holds, since servers ignore "stream" and mislabel their bodies.
func (c *Client) read(body io.Reader, watch *watch, draft *Draft) error {
	watch.body = body
	reader := bufio.NewReader(watch)
	first, _, err := reader.ReadRune()
	for err == nil && strings.ContainsRune(" \t\r\n\uFEFF", first) {
		first, _, err = reader.ReadRune()
	}
	if errors.Is(err, io.EOF) {
		return &Error{Class: BadReply, Words: "the body was empty"}
	} else if err != nil {
		return err
	}
	_ = reader.UnreadRune() // cannot fail after ReadRune
	decoder := c.wire.Decoder(draft)
	switch first {
	case '<':
		return &Error{Class: NotFound, Words: "it answered with a web page", Remedy: "Check the base_url (most end in /v1)"}
	case '{':
		return c.readWhole(reader, decoder, draft)
	}
	return c.readEvents(reader, decoder, watch, draft)
}

func (c *Client) readWhole(reader io.Reader, decoder Decoder, draft *Draft) error {
	data, err := io.ReadAll(io.LimitReader(reader, maxEvent+1))
	if err != nil {
		return err
	}
	if len(data) > maxEvent {
		return tooLarge("the reply", maxEvent)
	}
	if err := decoder.Whole(data); err != nil {
		return c.undecodable(err)
	}
	if draft.size > MaxReply {
		return tooLarge("the reply", MaxReply)
	}
	if draft.Finish == "" {
		return &Error{Class: BadReply, Words: quote(c.endpoint, string(data)), Remedy: "Check base_url and api_mode"}
	}
	return nil
}

func (c *Client) readEvents(reader io.Reader, decoder Decoder, watch *watch, draft *Draft) error {
	closed := io.MultiReader(reader, strings.NewReader("\n\n")) // some servers leave the last event open
	for event, err := range sse.Read(closed, &sse.ReadConfig{MaxEventSize: maxEvent}) {
		if errors.Is(err, bufio.ErrTooLong) {
			return tooLarge("one event", maxEvent)
		}
		if err != nil && draft.Finish == "" {
			return err
		}
		if err != nil || blank(event.Data) {
			continue
		}
		if event.Type == "error" {
			return ServerError(event.Data)
		}
		before := draft.size
		last, err := decoder.Event([]byte(event.Data))
		switch {
		case err != nil:
			return c.undecodable(err)
		case draft.size > MaxReply:
			return tooLarge("the reply", MaxReply)
		case last && draft.Finish != "":
			// Only a body that was read to its end leaves the connection fit for the next call.
			watch.closeIn(250 * time.Millisecond)
			_, _ = io.Copy(io.Discard, watch.body)
			return nil
		case draft.Finish != "":
			watch.closeIn(5 * time.Second) // only the usage is still to come
		case draft.size > before:
			watch.progress()
		}
	}
	if draft.Finish == "" {
		return &Error{Class: BadReply, Words: "the stream ended before the reply was complete", Remedy: "Check any relay in between, and api_mode"}
	}
	return nil
}

func (c *Client) undecodable(err error) error {
	if errors.As(err, new(ServerError)) {
		return err
	}
	return &Error{Class: BadReply, Words: quote(c.endpoint, err.Error()), Cause: err, Remedy: "Check any relay in between, and api_mode"}
}

// watch ends an attempt that passes one of its Timeouts. It reads the body, to see bytes arrive.
type watch struct {
	limits Timeouts
	cancel context.CancelCauseFunc
	body   io.Reader
	bytes  int

	request, firstToken, read, stale, closing *time.Timer
	flowing                                   bool
}

func newWatch(ctx context.Context, limits Timeouts) (context.Context, *watch) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watch{limits: limits, cancel: cancel}
	w.request = w.timer(limits.Request, Timeout, "no complete reply", "HERMES_API_TIMEOUT, or the endpoint's own timeout setting")
	w.firstToken = w.timer(limits.FirstToken, Stalled, "no first token", "HERMES_STREAM_STALE_TIMEOUT or stale_timeout_seconds")
	return ctx, w
}

func (w *watch) timer(limit time.Duration, class Class, what, setting string) *time.Timer {
	if limit <= 0 {
		return nil
	}
	return time.AfterFunc(limit, func() {
		w.cancel(&Error{Class: class, Words: fmt.Sprintf("%s in %s", what, limit), Remedy: "If the model is only slow, raise " + setting})
	})
}

func (w *watch) Read(p []byte) (int, error) {
	n, err := w.body.Read(p)
	if w.read != nil {
		w.read.Reset(w.limits.Read)
	}
	if w.bytes += n; w.bytes > maxStream {
		return 0, tooLarge("the stream", maxStream)
	}
	return n, err
}

// progress notes that the reply has grown.
func (w *watch) progress() {
	if !w.flowing {
		w.flowing = true
		stopTimers(w.firstToken)
		w.read = w.timer(w.limits.Read, Stalled, "no data", "HERMES_STREAM_READ_TIMEOUT")
		w.stale = w.timer(w.limits.Stale, Stalled, "no more of the reply", "HERMES_STREAM_STALE_TIMEOUT or stale_timeout_seconds")
	} else if w.stale != nil {
		w.stale.Reset(w.limits.Stale)
	}
}

// closeIn stops waiting for the rest of a body whose outcome is known.
func (w *watch) closeIn(grace time.Duration) {
	stopTimers(w.closing)
	w.closing = time.AfterFunc(grace, func() { w.cancel(nil) })
}

func (w *watch) stop() {
	stopTimers(w.request, w.firstToken, w.read, w.stale, w.closing)
	w.cancel(nil)
}

func stopTimers(timers ...*time.Timer) {
	for _, timer := range timers {
		if timer != nil {
			timer.Stop()
		}
	}
}
