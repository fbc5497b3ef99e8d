package route

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"hermes/internal/llm"
	"hermes/internal/llm/llmtest"
	"hermes/internal/turn"
)

func TestToolRoundOnEachWire(t *testing.T) {
	for _, extra := range []string{"", `{"stream":false}`} {
		eachWire(t, func(t *testing.T, e llm.Endpoint) {
			e.Key, e.ExtraBody = "secret-key", json.RawMessage(extra)
			usage := turn.Usage{Input: 10, Output: 7, CacheRead: 90, Reasoning: 3}
			r := newRig(t, e, reply{Text: "Looking.", Reasoning: "hm", Calls: []turn.ToolCall{{Name: "run", Arguments: `{"a":"<备份>"}`}}, Usage: usage}, reply{Text: "Done."})
			question := turn.Message{From: turn.User, Text: "see", Images: []turn.Image{{URL: "data:image/png;base64,AAAA"}}}
			first := r.ask(question)
			equal(t, "text", first.Text+r.shown(turn.EventText), "Looking.Looking.")
			equal(t, "reasoning", first.Reasoning.Text+r.shown(turn.EventReasoning), "hmhm")
			equal(t, "header", fmt.Sprint(first.From, " ", first.Model, " ", first.Finish), "assistant m tool_calls")
			equal(t, "metered", fmt.Sprint(r.metered[0].Session, r.metered[0].Model, r.metered[0].BaseURL, r.metered[0].Usage), fmt.Sprint("s", "m", r.server.URL, usage))
			var arguments struct{ A string }
			equal(t, "arguments", fmt.Sprint(json.Unmarshal([]byte(first.Calls[0].Arguments), &arguments), arguments), "<nil> {<备份>}")

			equal(t, "answer", r.ask(question, first, result(first.Calls[0].ID, "out")).Text, "Done.")
			sent := r.sent(1)
			equal(t, "streamed", sent.Stream, extra == "")
			equal(t, "system and tools", sent.System+sent.Tools[0], "Be brief.run")
			equal(t, "image", sent.Messages[0].Images[0], question.Images[0])
			equal(t, "replayed reasoning", sent.Messages[1].Reasoning.Text, "hm")
			equal(t, "result", sent.Messages[2].Text, "out")
			has(t, sent.Header.Get("Authorization")+sent.Header.Get("X-Api-Key"), "secret-key")
			equal(t, "connections", r.server.Connections(), 1)
		})
	}
}

func TestStreamedCallsAreAssembled(t *testing.T) {
	piece := func(head, name, arguments string) string {
		return fmt.Sprintf(`{"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]}`, head, name, arguments)
	}
	for name, c := range map[string]struct {
		pieces []string
		want   string
	}{
		"both index 0":      {[]string{piece(`"index":0,"id":"x",`, "a", `{"n":`), piece(`"index":0,`, "", `1}`), piece(`"index":0,"id":"y",`, "a", `{"n":2}`)}, `a{"n":1}a{"n":2}`},
		"no id or index":    {[]string{piece("", "a", `{"a":1}`), piece("", "", `{"a":2}`)}, `a{"a":1}a{"a":2}`},
		"two names, no ids": {[]string{piece("", "a", ``), piece("", "b", `{"a":2}`)}, `a{}b{"a":2}`},
		"one id for both":   {[]string{piece(`"index":0,"id":"x",`, "a", `{"n":1}`), piece(`"index":1,"id":"x",`, "a", `{"n":2}`)}, `a{"n":1}a{"n":2}`},
		"interleaved":       {[]string{piece(`"index":0,"id":"x",`, "a", `{`), piece(`"index":1,"id":"y",`, "b", `{`), piece(`"index":0,`, "", `}`), piece(`"index":1,`, "", `"n":1}`)}, `a{}b{"n":1}`},
		"name repeated":     {[]string{piece(`"id":"x",`, "a", `{"n":`), piece(`"id":"x",`, "a", `1}`)}, `a{"n":1}`},
		"placeholder, echo": {[]string{piece(`"id":"x",`, "a", `{}`), piece("", "", `{"n":1}`), piece("", "", `{"n":1}`)}, `a{"n":1}`},
		"braces in text":    {[]string{piece(`"id":"x",`, "a", `{"n":"}{"}`)}, `a{"n":"}{"}`},
		"object arguments":  {[]string{`{"tool_calls":[{"id":"old","function":{"name":"a","arguments":{"n":1}}}]}`}, `a{"n":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			m := newRig(t, llm.Endpoint{}, deltas("stop", c.pieces...)).ask(user("go"), calling("old"), result("old", "ok"))
			got, ids := "", map[string]bool{"": true, "old": true}
			for _, call := range m.Calls {
				equal(t, "id is taken", ids[call.ID], false)
				got, ids[call.ID] = got+call.Name+call.Arguments, true
			}
			equal(t, "calls", got, c.want)
			equal(t, "finish", m.Finish, turn.FinishToolCalls)
		})
	}
}

func TestCutOffArgumentsStayCutOffAndTheHistoryValid(t *testing.T) {
	eachWire(t, func(t *testing.T, e llm.Endpoint) {
		const cut = `{"path":"a","content":"x`
		r := newRig(t, e, reply{Calls: []turn.ToolCall{{Name: "run", Arguments: cut}}}, reply{Text: "ok"})
		m := r.ask()
		equal(t, "returned", m.Calls[0].Arguments, cut)
		r.ask(user("hi"), m, result(m.Calls[0].ID, "refused"))
		equal(t, "sent back", r.sent(1).Messages[1].Calls[0].Arguments, "{}")
	})
	m := newRig(t, llm.Endpoint{}, deltas("length", `{"tool_calls":[{"id":"x","function":{"name":"run"}}]}`)).ask()
	equal(t, "arguments that never began are valid", json.Valid([]byte(m.Calls[0].Arguments)), false)
}

func TestCrashedTranscriptIsRepaired(t *testing.T) {
	eachWire(t, func(t *testing.T, e llm.Endpoint) {
		r := newRig(t, e, reply{Text: "ok"})
		two := calling("a")
		two.Text, two.Calls = " \n", append(two.Calls, calling("b").Calls...)
		r.ask(user("go"), two, user("well?"), result("b", "fine"), result("orphan", "stray"))
		got := r.sent(0).Messages
		equal(t, "attempts", r.attempts(), 1)
		equal(t, "text beside calls", got[1].Text, "")
		has(t, got[2].Text, "interrupted, outcome unknown")
		equal(t, "results come first", got[3].Text+got[4].Text, "finewell?")
		lacks(t, r.body(0), "stray")
	})
}

func TestReasoningContentGoesWhereItIsWanted(t *testing.T) {
	thought := calling("a")
	thought.Reasoning = turn.Reasoning{Text: "hm", Echo: true}
	foreign := thought
	foreign.Model = "other"
	history := func(m turn.Message) []turn.Message { return []turn.Message{user("go"), m, result("a", "ok")} }

	r := newRig(t, llm.Endpoint{}, reply{Status: 400, Text: "thinking is enabled but reasoning_content is missing in assistant tool call message at index 2"}, reply{Text: "ok"}, reply{Text: "ok"})
	r.ask(history(foreign)...)
	r.ask(history(calling("a"))...)
	lacks(t, r.body(0), "reasoning_content")
	has(t, r.body(1), `"reasoning_content":"hm"`)
	has(t, r.body(2), `"reasoning_content":" "`)

	r = newRig(t, llm.Endpoint{}, reply{Status: 400, Raw: `{"error":{"message":"Param Incorrect","param":"The reasoning_content must be passed back"}}`}, reply{Text: "ok"})
	r.ask(user("go"), user("again"))
	has(t, r.body(1), `"reasoning_content":" "`)

	r = newRig(t, llm.Endpoint{}, reply{Status: 400, Text: "'messages.2': property 'reasoning_content' is unsupported"}, reply{Text: "ok"})
	r.ask(history(thought)...)
	has(t, r.body(0), `"reasoning_content":"hm"`)
	lacks(t, r.body(1), "reasoning_content")
}

func TestGeminiSignatureReturnsOnItsCall(t *testing.T) {
	const signature = `{"google":{"thought_signature":"c2ln+/=="}}`
	r := newRig(t, llm.Endpoint{}, reply{Calls: []turn.ToolCall{{Name: "run", Arguments: "{}", Extra: json.RawMessage(signature)}, {Name: "run", Arguments: "{}"}}}, reply{Text: "ok"})
	r.ask(user("hi"), r.ask())
	calls := r.sent(1).Messages[1].Calls
	equal(t, "signatures", string(calls[0].Extra)+"|"+string(calls[1].Extra), signature+"|")
}

func TestOpenRouterDetailsAreJoinedAndReplayed(t *testing.T) {
	r := newRig(t, llm.Endpoint{}, deltas("stop",
		`{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","format":"f"}]}`,
		`{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","index":0,"text":"b"}]}`,
		`{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"s"}]}`,
		`{"content":"x","reasoning_details":[{"type":"reasoning.encrypted","data":"d"}]}`), reply{Text: "ok"})
	r.ask(user("hi"), r.ask(), user("more"))
	has(t, r.body(1), `[{"format":"f","index":0,"signature":"s","text":"ab","type":"reasoning.text"},{"data":"d","type":"reasoning.encrypted"}]`)
	lacks(t, r.body(1), "reasoning_content")
}

func TestThinkingBlocksReplayInOrderToTheirOwnModel(t *testing.T) {
	blocks := fmt.Sprintf(`{"type":"thinking","thinking":"hm","signature":%q},{"type":"redacted_thinking","data":"x"}`, llmtest.Sign("m", "hm"))
	whole := reply{Raw: `{"content":[` + blocks + `,{"type":"tool_use","id":"a","name":"run","input":{}}],"stop_reason":"tool_use"}`}
	r := newRig(t, llm.Endpoint{Mode: llm.Messages}, whole, reply{Text: "ok"})
	history := []turn.Message{user("hi"), r.ask(), result("a", "ok")}
	r.ask(history...)
	has(t, r.body(1), `"content":[`+blocks+`,{"type":"tool_use"`)

	other := newRig(t, llm.Endpoint{Mode: llm.Messages, Model: "other", Effort: "high"}, reply{Text: "ok"})
	other.ask(history...)
	lacks(t, other.body(0), "thinking")
}

func TestRefusedSignatureIsDroppedOnce(t *testing.T) {
	stale := calling("a")
	stale.Reasoning.Details = json.RawMessage(`[{"type":"thinking","thinking":"hm","signature":"stale"}]`)
	stale.Reasoning.Items = json.RawMessage(`[{"type":"reasoning","encrypted_content":"stale"}]`)
	for _, mode := range []llm.Mode{llm.Messages, llm.Responses} {
		r := newRig(t, llm.Endpoint{Mode: mode}, reply{Text: "ok"}, reply{Text: "ok"})
		r.ask(user("hi"), stale, result("a", "ok"))
		r.ask(user("hi"), stale, result("a", "ok"), user("more"))
		equal(t, "attempts", r.attempts(), 3)
		equal(t, "calls kept", len(r.sent(2).Messages[1].Calls), 1)
	}
}

func TestLoneClosingTagIsHeldBackTheSecondTime(t *testing.T) {
	thinking := deltas("stop", `{"content":"hm"}`, `{"content":"</think>\n\nYes."}`)
	r := newRig(t, llm.Endpoint{}, thinking, thinking, reply{Text: "Plain."})
	equal(t, "first", r.ask().Text+r.shown(turn.EventText), "Yes.Yes.")
	r.ask()
	equal(t, "second", fmt.Sprint(r.events), fmt.Sprint([]turn.Event{{Kind: turn.EventReasoning, Text: "hm"}, {Kind: turn.EventText, Text: "Yes."}}))
	equal(t, "no tag after all", r.ask().Text+r.shown(turn.EventText), "Plain.Plain.")
}

func TestOddStreamsParse(t *testing.T) {
	long := strings.Repeat("备", 100_000)
	r := newRig(t, llm.Endpoint{}, reply{Text: long, Usage: turn.Usage{Output: 5}},
		reply{Raw: "\uFEFF: keep-alive\r\n\r\ndata:{\"choices\":[{\"delta\":{\"content\":\"a\"},\"finish_reason\":\"stop\"}],\"error\":null}"},
		reply{Raw: "\n\n" + `{"choices":[{"message":{"content":[{"type":"text","text":"b"}]}}]}`},
		reply{Raw: deltas("stop", `{"content":"c"}`).Raw, Hang: true})
	equal(t, "an event over 64 KB", r.ask().Text == long, true)
	equal(t, "usage in a chunk without choices", r.metered[0].Usage.Output, 5)
	equal(t, "an unclosed event, plain JSON, an unclosed body", r.ask().Text+r.ask().Text+r.ask().Text, "abc")
}

func TestSettingsReachTheRequest(t *testing.T) {
	for _, c := range []struct {
		endpoint llm.Endpoint
		want     []string
	}{
		{llm.Endpoint{}, []string{`"max_tokens":9000`, `"reasoning_effort":"low"`}},
		{llm.Endpoint{Provider: "openrouter"}, []string{`"reasoning":{"effort":"low"}`}},
		{llm.Endpoint{Mode: llm.Responses}, []string{`"max_output_tokens":9000`, `"reasoning":{"effort":"low"}`, `"store":false`, `"strict":false`}},
		{llm.Endpoint{Mode: llm.Messages, Model: "claude-sonnet-4-5"}, []string{`"max_tokens":9000`, `"budget_tokens":4096`}},
		{llm.Endpoint{Mode: llm.Messages, Model: "claude-opus-4-7"}, []string{`"thinking":{"type":"adaptive"},"output_config":{"effort":"low"}`}},
	} {
		c.endpoint.MaxTokens, c.endpoint.Effort, c.endpoint.ExtraBody = 9000, "low", json.RawMessage(`{"top_k":4,"stream_options":null}`)
		r := newRig(t, c.endpoint, reply{Text: "ok"})
		r.ask()
		has(t, r.body(0), append(c.want, `"top_k":4`)...)
		lacks(t, r.body(0), "stream_options")
	}
	eachWire(t, func(t *testing.T, e llm.Endpoint) {
		r := newRig(t, e, reply{Text: "ok"})
		r.ask()
		lacks(t, r.body(0), "effort", "thinking", "tool_choice")
	})
}

func TestNoCallsHoldsAgainstExtraBodyAndTheServer(t *testing.T) {
	eachWire(t, func(t *testing.T, e llm.Endpoint) {
		e.ExtraBody = json.RawMessage(`{"tool_choice":"required"}`)
		r := newRig(t, e, reply{Text: "ok", Calls: calling("a").Calls})
		call := Call{Request: request()}
		call.NoCalls = true
		got, err := r.Complete(t.Context(), call)
		equal(t, "error, calls", fmt.Sprint(err, got.Message.Calls), "<nil> []")
		equal(t, "forbidden, with tools sent", r.sent(0).NoCalls && len(r.sent(0).Tools) == 1, true)
	})
}

func TestConcurrentCallsKeepToTheirOwnHistory(t *testing.T) {
	r := newRigFunc(t, llm.Endpoint{}, func(q llmtest.Request) reply { return reply{Text: q.Messages[0].Text} })
	var group sync.WaitGroup
	for i := range 3 * maxRecent {
		group.Go(func() {
			for j := range 3 {
				want := fmt.Sprint(i, j)
				got, _ := r.Complete(t.Context(), Call{Request: request(user(want)), Session: fmt.Sprint(i / 2)})
				equal(t, "echo", got.Message.Text, want)
			}
		})
	}
	group.Wait()
	equal(t, "conversations kept", len(r.recent), maxRecent)
}
