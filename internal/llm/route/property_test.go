package route

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hermes/internal/llm"
	"hermes/internal/llm/llmtest"
	"hermes/internal/proptest"
	"hermes/internal/turn"
)

func anyMessage(t *rapid.T) turn.Message {
	pick := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, "value") }
	id := func() string { return pick("", "a", "a", "b", "call_1_0", "functions.run:0", "备份") }
	m := turn.Message{
		From:   turn.Speaker(pick("user", "assistant", "assistant", "tool", "tool", "system")),
		Text:   pick("", " \n", "text", "<a>&\"\x00\xff\u2028", rapid.String().Draw(t, "text")),
		CallID: id(), Model: pick("m", "other", ""),
	}
	if url := pick("", "", "data:image/png;base64,AAAA", "https://example.com/a.png", "/tmp/a.png"); url != "" {
		m.Images = []turn.Image{{URL: url}}
	}
	for range rapid.IntRange(0, 3).Draw(t, "calls") {
		call := turn.ToolCall{
			ID: id(), Name: pick("run", "", "a.b c", strings.Repeat("n", 80)),
			Arguments: pick(`{"a": 1}`, "", `{"a":"x`, "[1]", "null", "{\"a\":\"\xff\"}"), Extra: json.RawMessage(pick("", `{"s":1}`, "{")),
		}
		if m.Model != "m" {
			call.ID += pick("", strings.Repeat("x", 70))
		}
		m.Calls = append(m.Calls, call)
	}
	signature := llmtest.Sign(m.Model, "hm")
	m.Reasoning = turn.Reasoning{
		Text: pick("", "hm"), Echo: rapid.Bool().Draw(t, "echo"),
		Details: json.RawMessage(pick("", "[", `[{"type":"reasoning.text"}]`, `[{"type":"thinking","thinking":"hm","signature":"`+signature+`"}]`)),
		Items:   json.RawMessage(pick("", "[", `[{"type":"reasoning","summary":[{"text":"hm"}],"encrypted_content":"`+signature+`"}]`)),
	}
	return m
}

func TestAnyTranscriptRendersValidAndExtendsTheLastRequest(t *testing.T) {
	eachWire(t, func(t *testing.T, e llm.Endpoint) {
		e.Model = "m"
		wire := New(e, 0, nil).wire
		proptest.Check(t, func(t *rapid.T) {
			transcript := rapid.SliceOfN(rapid.Custom(anyMessage), 0, 16).Draw(t, "transcript")
			count := rapid.SampledFrom([]int{0, 0, 3})
			fresh := plan{habits: habits{echo: llm.Echo(rapid.IntRange(0, 2).Draw(t, "echo"))}}
			fresh.concessions = llm.Concessions{Unsigned: count.Draw(t, "unsigned"), NoImages: count.Draw(t, "images"), Plain: count.Draw(t, "plain")}
			running, before := fresh, fmt.Sprint(transcript)
			var previous []byte
			for n := range len(transcript) + 1 {
				q := request()
				q.Messages = transcript[:n]
				body, err := running.render(wire, e, q)
				if err != nil {
					t.Fatal(err)
				}
				if invalid := llmtest.Parse(string(e.Mode), body.JSON).Invalid; invalid != nil {
					t.Fatalf("%v\n%s", invalid, body.JSON)
				}
				restarted := fresh
				if again, _ := restarted.render(wire, e, q); !bytes.Equal(again.JSON, body.JSON) {
					t.Fatalf("after a restart\n%s\nbecame\n%s", body.JSON, again.JSON)
				}
				// A request is made where the model's answer, which is never blank, comes next.
				if n < len(transcript) && transcript[n].From == turn.Assistant && strings.TrimSpace(transcript[n].Text) != "" {
					if !bytes.HasPrefix(body.JSON, previous) {
						t.Fatalf("\n%s\ndoes not extend\n%s", body.JSON, previous)
					}
					previous = slices.Clone(bytes.TrimSuffix(body.JSON, []byte("]}")))
				}
			}
			if fmt.Sprint(transcript) != before {
				t.Fatal("rendering changed the transcript")
			}
		})
	})
}

// BenchmarkRound reports the time outside the server for one call in a new and in a 400 KB conversation.
func BenchmarkRound(b *testing.B) {
	for _, mode := range []llm.Mode{llm.Chat, llm.Messages, llm.Responses} {
		for _, rounds := range []int{0, 200} {
			b.Run(fmt.Sprintf("%s/%dKB", mode, 2*rounds), func(b *testing.B) {
				r := newRigFunc(b, llm.Endpoint{Mode: mode}, func(llmtest.Request) reply { return reply{Calls: calling("").Calls} })
				history := []turn.Message{user("go")}
				for i := range rounds {
					history = append(history, calling(fmt.Sprint("c", i)), result(fmt.Sprint("c", i), strings.Repeat("备份 \"a\" line\n", 115)))
				}
				for b.Loop() {
					r.ask(history...)
				}
				var gaps []float64
				requests := r.server.Requests()
				for i := 1; i < len(requests); i++ {
					gaps = append(gaps, float64(requests[i].Received.Sub(requests[i-1].Answered).Microseconds()))
				}
				if slices.Sort(gaps); len(gaps) > 0 {
					b.ReportMetric(gaps[len(gaps)/2], "median-µs")
				}
			})
		}
	}
}
