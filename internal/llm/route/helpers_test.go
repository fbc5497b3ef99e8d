package route

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"hermes/internal/llm"
	"hermes/internal/llm/llmtest"
	"hermes/internal/store/usage"
	"hermes/internal/turn"
)

type reply = llmtest.Reply

// rig is a router joined to a scripted server. It records waits and does not sit through them.
type rig struct {
	*Router
	t      testing.TB
	server *llmtest.Server

	mu      sync.Mutex
	events  []turn.Event
	waits   []time.Duration
	metered []usage.Call
}

func newRig(t testing.TB, endpoint llm.Endpoint, replies ...reply) *rig {
	return newRigFunc(t, endpoint, llmtest.Script(replies...))
}

func newRigFunc(t testing.TB, endpoint llm.Endpoint, answer func(llmtest.Request) reply) *rig {
	r := &rig{t: t, server: llmtest.NewServer(answer)}
	if endpoint.BaseURL == "" {
		endpoint.BaseURL = r.server.URL
	}
	if endpoint.Model == "" {
		endpoint.Model = "m"
	}
	r.Router = New(endpoint, 2, func(m usage.Call) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.metered = append(r.metered, m)
		return nil
	})
	r.wait = func(_ context.Context, delay time.Duration) error {
		r.waits = append(r.waits, delay)
		return nil
	}
	t.Cleanup(r.server.Close)
	t.Cleanup(r.Close)
	return r
}

func request(messages ...turn.Message) llm.Request {
	if len(messages) == 0 {
		messages = []turn.Message{user("hi")}
	}
	return llm.Request{System: "Be brief.", Messages: messages, Tools: []turn.ToolSpec{{Name: "run", Parameters: json.RawMessage(`{"type":"object"}`)}}}
}

func (r *rig) try(messages ...turn.Message) (llm.Reply, error) {
	r.events = nil
	return r.Complete(r.t.Context(), Call{Request: request(messages...), Session: "s", Emit: func(e turn.Event) { r.events = append(r.events, e) }})
}

func (r *rig) ask(messages ...turn.Message) turn.Message {
	r.t.Helper()
	got, err := r.try(messages...)
	if err != nil {
		r.t.Fatal(err)
	}
	return got.Message
}

func (r *rig) fail(class llm.Class, messages ...turn.Message) *llm.Error {
	r.t.Helper()
	_, err := r.try(messages...)
	var failure *llm.Error
	if !errors.As(err, &failure) || failure.Class != class {
		r.t.Fatalf("got %v, want class %q", err, class)
	}
	return failure
}

// shown is what a surface is left showing of one kind of piece.
func (r *rig) shown(kind turn.EventKind) string {
	var text string
	for _, e := range r.events {
		switch e.Kind {
		case kind:
			text += e.Text
		case turn.EventRetry:
			text = ""
		}
	}
	return text
}

func (r *rig) sent(n int) llmtest.Request { return r.server.Requests()[n] }
func (r *rig) body(n int) string          { return string(r.sent(n).Body) }
func (r *rig) attempts() int              { return len(r.server.Requests()) }

func user(text string) turn.Message { return turn.Message{From: turn.User, Text: text} }

func calling(id string) turn.Message {
	return turn.Message{From: turn.Assistant, Model: "m", Calls: []turn.ToolCall{{ID: id, Name: "run", Arguments: "{}"}}}
}

func result(id, text string) turn.Message {
	return turn.Message{From: turn.Tool, CallID: id, Text: text}
}

func events(data ...string) reply {
	return reply{Raw: "data: " + strings.Join(data, "\n\ndata: ") + "\n\n"}
}

// deltas is a chat stream of the given deltas and a finish.
func deltas(finish string, pieces ...string) reply {
	var data []string
	for _, piece := range pieces {
		data = append(data, `{"choices":[{"delta":`+piece+`}]}`)
	}
	return events(append(data, `{"choices":[{"delta":{},"finish_reason":"`+finish+`"}]}`, "[DONE]")...)
}

func eachWire(t *testing.T, test func(*testing.T, llm.Endpoint)) {
	for _, mode := range []llm.Mode{llm.Chat, llm.Messages, llm.Responses} {
		t.Run(string(mode), func(t *testing.T) { test(t, llm.Endpoint{Mode: mode}) })
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func has(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %s", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in %s", part, text)
		}
	}
}
