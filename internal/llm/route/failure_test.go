package route

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"hermes/internal/llm"
	"hermes/internal/llm/llmtest"
	"hermes/internal/store/usage"
	"hermes/internal/turn"
)

func TestErrorInsideAStreamIsClassedLikeItsStatus(t *testing.T) {
	for _, c := range []struct {
		mode  llm.Mode
		event string
		class llm.Class
	}{
		{llm.Chat, `{"error":{"code":402,"message":"its words"}}`, llm.Quota},
		{llm.Chat, `{"choices":[{"error":{"code":429,"message":"its words"},"finish_reason":"error"}]}`, llm.Rate},
		{llm.Messages, `{"type":"error","error":{"type":"overloaded_error","message":"its words"}}`, llm.Overload},
		{llm.Responses, `{"type":"error","code":"rate_limit_exceeded","message":"its words"}`, llm.Rate},
		{llm.Responses, `{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"its words"}}}`, llm.Overflow},
	} {
		r := newRigFunc(t, llm.Endpoint{Mode: c.mode}, func(llmtest.Request) reply { return events(c.event) })
		equal(t, "words", r.fail(c.class).Words, "its words")
	}
}

func TestOverloadIsRetriedWithBackoffAndThenReported(t *testing.T) {
	r := newRig(t, llm.Endpoint{}, reply{Status: 503}, reply{Status: 529}, reply{Status: 503}, reply{Text: "never"})
	_ = r.fail(llm.Overload)
	equal(t, "attempts, retry events, metered", fmt.Sprint(r.attempts(), len(r.events), len(r.metered)), "3 2 0")
	equal(t, "short, growing waits", 0 < r.waits[0] && r.waits[0] < r.waits[1] && r.waits[1] <= time.Second, true)
	equal(t, "connections", r.server.Connections(), 1)
}

func TestRetryAfter(t *testing.T) {
	limited := func(wait string) reply { return reply{Status: 429, Header: http.Header{"Retry-After": {wait}}} }
	r := newRig(t, llm.Endpoint{}, limited("7"), reply{Text: "ok"}, limited("10800"))
	r.ask()
	failure := r.fail(llm.Rate)
	equal(t, "waits", fmt.Sprint(r.waits), "[7s]")
	equal(t, "reset", failure.RetryAfter, 3*time.Hour)
	has(t, failure.Error(), "again in 3h0m0s, at 2")
}

func TestRefusalsNameTheEndpointAndItsWords(t *testing.T) {
	r := newRig(t, llm.Endpoint{Key: "sk-very-secret", KeyName: "ACME_API_KEY"},
		reply{Status: 401, Text: "bad key sk-very-secret\x1b[2J"}, reply{Status: 403, Raw: "<html><style>p{}</style><h1>Blocked by WAF</h1></html>"})
	text := r.fail(llm.Auth).Error()
	has(t, text, r.server.URL, "bad key [key]", "hermes config set ACME_API_KEY")
	lacks(t, text, "sk-very-secret", "\x1b")
	text = r.fail(llm.Forbidden).Error()
	has(t, text, r.server.URL, ": Blocked by WAF. ", "firewall")
	lacks(t, text, "key", "KEY")
}

func TestRefusedOptionalFieldIsDroppedOnce(t *testing.T) {
	refuse := func(words string) reply { return reply{Status: 400, Text: words} }
	r := newRig(t, llm.Endpoint{Effort: "high", MaxTokens: 9, ExtraBody: json.RawMessage(`{"think":false,"top_k":4}`)},
		refuse("Unrecognized request argument supplied: think"), refuse("Unsupported parameter: 'reasoning_effort'"),
		refuse("Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
		reply{Text: "ok"}, refuse("Unrecognized request argument supplied: think"))
	r.ask()
	has(t, r.events[0].Text, "without think")
	_ = r.fail(llm.BadParameter)
	equal(t, "attempts", r.attempts(), 5)
	has(t, r.body(4), `"top_k":4`, `"max_completion_tokens":9`)
	lacks(t, r.body(4), "think", "reasoning_effort", "max_tokens")
}

func TestOneBadMessageDoesNotKillTheSession(t *testing.T) {
	malformed := reply{Status: 400, Text: "messages.1: tool_call is malformed"}
	history := []turn.Message{user("go"), calling("a"), result("a", "the output")}
	r := newRig(t, llm.Endpoint{}, malformed, reply{Text: "ok"}, reply{Text: "ok"})
	r.ask(history...)
	r.ask(append(history, calling("b"), result("b", "more"))...)
	has(t, r.body(1), "the output")
	lacks(t, r.body(1), "tool_calls")
	has(t, r.body(2), strings.TrimSuffix(r.body(1), "]}"), `"tool_call_id":"b"`)

	r = newRig(t, llm.Endpoint{}, malformed, malformed)
	has(t, r.fail(llm.BadHistory, history...).Remedy, "resume")

	r = newRig(t, llm.Endpoint{}, reply{Status: 500, Text: "image input is not supported"}, reply{Text: "ok"})
	r.ask(turn.Message{From: turn.User, Images: []turn.Image{{URL: "data:image/png;base64,AAAA"}}})
	has(t, r.sent(1).Messages[0].Text, "left out")
}

func TestEmptyReplyIsRetriedAndThenAnError(t *testing.T) {
	eachWire(t, func(t *testing.T, e llm.Endpoint) {
		r := newRig(t, e, reply{}, reply{Text: " \n"}, reply{Reasoning: "hm"}, reply{Usage: turn.Usage{Input: 3}}, reply{Text: "ok", Usage: turn.Usage{Input: 4}})
		_ = r.fail(llm.Empty)
		got, _ := r.try()
		equal(t, "text, tokens, metered", fmt.Sprint(got.Message.Text, got.Usage.Input, len(r.metered)), "ok7 5")
	})
	has(t, newRig(t, llm.Endpoint{}, deltas("length", `{"content":"<think>hm"}`)).fail(llm.Withheld).Remedy, "max_tokens")
}

func TestUnfinishedStreamIsRetried(t *testing.T) {
	for mode, event := range map[llm.Mode]string{
		llm.Chat:      `{"choices":[{"delta":{"content":"half"}}]}`,
		llm.Messages:  `{"type":"content_block_delta","delta":{"type":"text_delta","text":"half"}}`,
		llm.Responses: `{"type":"response.output_text.delta","delta":"half"}`,
	} {
		r := newRig(t, llm.Endpoint{Mode: mode}, events(event), reply{Raw: "data: " + event[:20]}, reply{Text: "whole"})
		equal(t, "text", r.ask().Text+r.shown(turn.EventText), "wholewhole")
		equal(t, "first piece", r.events[0].Text, "half")
	}
}

func TestOverflowNamesTheWindow(t *testing.T) {
	r := newRig(t, llm.Endpoint{}, reply{Status: 400, Raw: `{"error":{"code":400,"message":"too big","type":"exceed_context_size_error","n_prompt_tokens":40000,"n_ctx":32768}}`})
	equal(t, "window", r.fail(llm.Overflow).Window, 32768)
	equal(t, "adopted", r.Window(), 32768)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func TestOllamaWindowIsFoundAndWarnedOfOnce(t *testing.T) {
	r := newRig(t, llm.Endpoint{BaseURL: serve(t, func(w http.ResponseWriter, q *http.Request) {
		if q.URL.Path == "/api/ps" {
			fmt.Fprint(w, `{"models":[{"name":"m:latest","context_length":4096}]}`)
			return
		}
		fmt.Fprint(w, `{"system_fingerprint":"fp_ollama","choices":[{"message":{"content":"ok"}}]}`)
	})})
	long := user(strings.Repeat("word ", 3000))
	r.ask()
	equal(t, "while it fits", r.shown(turn.EventNotice), "")
	r.ask(long)
	has(t, r.shown(turn.EventNotice), "4096", "OLLAMA_CONTEXT_LENGTH")
	r.ask(long)
	equal(t, "a second time", r.shown(turn.EventNotice), "")
}

func TestEachTimeoutCoversItsOwnSilence(t *testing.T) {
	const short = 10 * time.Millisecond
	for _, c := range []struct {
		limits      llm.Timeouts
		text, words string
		class       llm.Class
	}{
		{llm.Timeouts{FirstToken: 5 * short, Read: 1, Stale: 1}, "", "no first token", llm.Stalled},
		{llm.Timeouts{Read: short}, "a", "no data", llm.Stalled},
		{llm.Timeouts{Stale: short}, "a", "no more of the reply", llm.Stalled},
		{llm.Timeouts{Request: short}, "a", "no complete reply", llm.Timeout},
	} {
		r := newRigFunc(t, llm.Endpoint{Timeouts: c.limits}, func(llmtest.Request) reply { return reply{Text: c.text, Hang: true} })
		has(t, r.fail(c.class).Words, c.words)
	}
}

func TestEndlessReplyHitsTheLimit(t *testing.T) {
	r := newRig(t, llm.Endpoint{BaseURL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		event := events(`{"choices":[{"delta":{"content":"` + strings.Repeat("a", 50_000) + `"}}]}`).Raw
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, event)
		}
	})})
	has(t, r.fail(llm.TooLarge).Words, "4 MB")
}

func TestCancellingKeepsTheTextAndNoCalls(t *testing.T) {
	eachWire(t, func(t *testing.T, e llm.Endpoint) {
		r := newRig(t, e, reply{Text: "so far", Calls: calling("a").Calls, Hang: true})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		got, err := r.Complete(ctx, Call{Request: request(), Emit: func(turn.Event) { cancel() }})
		equal(t, "error", err, context.Canceled)
		equal(t, "message", fmt.Sprint(got.Message.Text, got.Message.Calls, got.Message.Finish), "so far[]interrupted")
	})
}

func TestMeterErrorEndsTheCall(t *testing.T) {
	r, full := newRig(t, llm.Endpoint{}, reply{Text: "ok"}), errors.New("disk full")
	r.meter = func(usage.Call) error { return full }
	_, err := r.try()
	equal(t, "error", err, full)
}

func TestRedirectToAnotherServerIsNotFollowed(t *testing.T) {
	other := newRig(t, llm.Endpoint{})
	r := newRig(t, llm.Endpoint{Mode: llm.Messages, Key: "k"},
		reply{Status: 307, Header: http.Header{"Location": {"/v2/messages"}}},
		reply{Status: 307, Header: http.Header{"Location": {other.server.URL + "/messages"}}})
	has(t, r.fail(llm.Unreachable).Words, other.server.URL)
	equal(t, "same server", r.sent(1).Path, "/v2/messages")
	equal(t, "connections to the other", other.server.Connections(), 0)
}

func TestProxyCarriesTheRequest(t *testing.T) {
	proxy, origin := newRig(t, llm.Endpoint{}, reply{Text: "via proxy"}), newRig(t, llm.Endpoint{})
	through, _ := url.Parse(proxy.server.URL)
	equal(t, "text", newRig(t, llm.Endpoint{BaseURL: origin.server.URL, Proxy: through}).ask().Text, "via proxy")
}

func TestMissingRootsAreDiagnosedAndCanBeSupplied(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, deltas("stop", `{"content":"ok"}`).Raw)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	has(t, newRig(t, llm.Endpoint{BaseURL: server.URL}).fail(llm.Unreachable).Remedy, "ca-certificates", "SSL_CERT_FILE")

	bundle := filepath.Join(t.TempDir(), "ca.pem")
	equal(t, "write", os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600), nil)
	equal(t, "text", newRig(t, llm.Endpoint{BaseURL: server.URL, CAFile: bundle}).ask().Text, "ok")
}

func TestClosedKeptAliveConnectionCostsNoRetry(t *testing.T) {
	var requests atomic.Int32
	r := newRig(t, llm.Endpoint{BaseURL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, deltas("stop", `{"content":"ok"}`).Raw)
	})})
	equal(t, "text", r.ask().Text+r.ask().Text, "okok")
	equal(t, "waits", len(r.waits), 0)
}
