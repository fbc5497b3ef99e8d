package route

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"hermes/internal/llm"
	"hermes/internal/llm/llmtest"
	"hermes/internal/turn"
)

// chainRig is a chain on a clock of its own, before a server that fails as told for a model or a key.
type chainRig struct {
	*Chain
	clock   time.Time
	failing map[string]reply
	tried   []string
	history []turn.Message
}

func newChainRig(t *testing.T, endpoints ...llm.Endpoint) *chainRig {
	r := &chainRig{clock: time.Unix(1e9, 0), failing: map[string]reply{}}
	server := llmtest.NewServer(func(request llmtest.Request) reply {
		name := request.Model + strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
		r.tried = append(r.tried, name)
		if failure, fails := r.failing[name]; fails {
			return failure
		}
		return reply{Text: "ok"}
	})
	for i := range endpoints {
		endpoints[i].BaseURL = server.URL
	}
	r.Chain = NewChain(endpoints, 2, Books{})
	r.now = func() time.Time { return r.clock }
	for _, m := range slices.Concat(r.models...) {
		m.wait = func(context.Context, time.Duration) error { return nil }
	}
	t.Cleanup(server.Close)
	t.Cleanup(r.Close)
	return r
}

// call returns what one call tried, and what it told the caller.
func (r *chainRig) call() (tried, told string) {
	r.tried, r.history = nil, append(r.history, user("hi"))
	got, err := r.Complete(context.Background(), Call{Request: llm.Request{Messages: r.history}, Emit: func(event turn.Event) {
		if event.Kind == turn.EventNotice {
			told += event.Text
		}
	}})
	if err != nil {
		told += err.Error()
	} else {
		r.history = append(r.history, got.Message)
	}
	return strings.Join(r.tried, " "), told
}

func (r *chainRig) expect(t *testing.T, wantTried, wantTold string) {
	t.Helper()
	if tried, told := r.call(); tried != wantTried || !strings.Contains(told, wantTold) || wantTold == "" && told != "" {
		t.Errorf("tried %q and told %q; want %q and %q", tried, told, wantTried, wantTold)
	}
}

func TestOverloadFallsBackRestsThePrimaryAndReturnsToIt(t *testing.T) {
	r := newChainRig(t, llm.Endpoint{Model: "a"}, llm.Endpoint{Model: "b"})
	r.failing["a"] = reply{Status: 529, Text: "overloaded"}
	r.expect(t, "a a a b", "overloaded; switching to b")
	r.expect(t, "b", "")
	r.history = nil
	r.expect(t, "b", "a failed a short while ago")
	delete(r.failing, "a")
	r.clock = r.clock.Add(modelRest)
	r.expect(t, "a", "trying a")
	r.expect(t, "a", "")
}

func TestALongRateLimitFallsBackAtOnceUntilItResets(t *testing.T) {
	r := newChainRig(t, llm.Endpoint{Model: "a"}, llm.Endpoint{Model: "b"})
	r.failing["a"] = reply{Status: 429, Header: http.Header{"Retry-After": {"7200"}}}
	r.expect(t, "a b", "resets at "+r.clock.Add(2*time.Hour).Format("2006-01-02 15:04"))
	r.clock = r.clock.Add(time.Hour)
	r.expect(t, "b", "")
	r.failing["b"] = reply{Status: 401, Text: "bad key"}
	r.expect(t, "b a", "bad key") // with nothing else left, even one that rests is tried
}

func TestAnOverflowIsForTheCallerToCure(t *testing.T) {
	r := newChainRig(t, llm.Endpoint{Model: "a"}, llm.Endpoint{Model: "b"})
	r.failing["a"] = reply{Status: 400, Text: "maximum context length is 4096 tokens"}
	r.expect(t, "a", "context window exceeded")
	equal(t, "window", r.ContextWindow(t.Context(), 0), 4096)
}

func TestAPoolIsSpentBeforeTheFallback(t *testing.T) {
	r := newChainRig(t, llm.Endpoint{Model: "a", Key: "1", Spares: []llm.Key{{Value: "2"}, {Value: "3"}}}, llm.Endpoint{Model: "b", Key: "9"})
	r.failing["a1"], r.failing["a2"] = reply{Status: 429}, reply{Status: 402}
	r.expect(t, "a1 a1 a2 a3", "switching")
	r.expect(t, "a3", "")
	r.failing["a3"] = reply{Status: 401}
	r.expect(t, "a3 b9", "switching to b")
	clear(r.failing)
	r.clock = r.clock.Add(keyRest)
	r.failing["a1"] = reply{Status: 503}
	r.expect(t, "a1 a1 a1 b9", "switching to b") // another key does not cure the server
}

func TestRoundRobin(t *testing.T) {
	r := newChainRig(t, llm.Endpoint{Model: "a", Key: "1", Spares: []llm.Key{{Value: "2"}}, KeyStrategy: "round_robin"})
	for _, want := range []string{"a1", "a2", "a1"} {
		r.expect(t, want, "")
	}
}
