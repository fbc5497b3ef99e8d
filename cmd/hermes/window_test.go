package main

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"hermes/internal/llm/llmtest"
)

func TestOneLongTurnInASmallWindowOnEachWire(t *testing.T) {
	for _, wire := range []string{llmtest.Chat, llmtest.Messages, llmtest.Responses} {
		t.Run(wire, func(t *testing.T) {
			var calls, summaries atomic.Int32
			u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
				reply := say("Done.")
				if served(request) > 8192 {
					t.Errorf("a request of %d tokens", served(request))
					return overflow(8192)
				} else if isSummaryRequest(request) {
					summaries.Add(1)
				} else if n := calls.Add(1); n <= 200 {
					contains(t, string(request.Body), "the one task")
					reply = shell(fmt.Sprint("seq ", n, " ", n+40))
					reply.Reasoning = strings.Repeat("thinking it over ", 10)
				}
				reply.Usage.Input = served(request)
				return reply
			})
			u.configure("  context_length: 8192\n  api_mode: " + wire + "\nagent: {max_turns: 300}")
			equal(t, u.run("-Q", "-z", "the one task").stdout, "Done.\n")
			if t.Log(summaries.Load(), " summaries"); summaries.Load() > 50 {
				t.Error("too many summaries")
			}
		})
	}
}

func TestALargeMessageIsSummarisedOnceAndGivesWayAfterItsTurn(t *testing.T) {
	model := forgetful(16_000, 1e6)
	var steps, summaries atomic.Int32
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if isSummaryRequest(request) {
			summaries.Add(1)
		} else if n := steps.Add(1); n <= 8 {
			return shell(fmt.Sprint("echo ", n, strings.Repeat(" word", 100)))
		}
		return model(request)
	})
	u.configure("  context_length: 16000\nauxiliary: {compression: {model: big, context_length: 1000000}}")
	u.run("-z", "fact2 is kept"+strings.Repeat(" and so on", 3600))
	equal(t, summaries.Load() <= 2, true)
	u.run("-c", "-z", "second"+strings.Repeat(" and more", 2500))
	contains(t, string(u.lastRequest().Body), "fact2 is kept", "second and more")
	lacks(t, string(u.lastRequest().Body), "and so on")
}

func TestASummariserThatOnlyCallsAToolDropsNothing(t *testing.T) {
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if isSummaryRequest(request) {
			return shell("ls")
		}
		return say("Ok.")
	})
	u.configure("compression: {protect_first_n: 0}")
	u.typed("the first words", "second", "third")
	contains(t, u.exits(1, "-c", "-z", "/compress here 1").stderr, "returned nothing")
	u.run("-c", "-z", "fourth")
	contains(t, string(u.lastRequest().Body), "the first words")
}

func TestAMessageLargerThanTheWindowDoesNotEndTheSession(t *testing.T) {
	u := newUserOf(t, forgetful(8192, 8192))
	contains(t, u.exits(1, "-z", "fact2 is kept"+strings.Repeat(" and so on", 10_000)).stderr, "your message alone")
	u.run("-c", "-z", "shorter")
	contains(t, string(u.lastRequest().Body), "fact2 is kept", "shorter")
}

func TestARelaysLimitOnBytesCompresses(t *testing.T) {
	model := forgetful(1e6, 1e6)
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if len(request.Body) > 60_000 {
			return llmtest.Reply{Status: 413, Raw: "<html><title>413 Request Entity Too Large</title></html>"}
		}
		return model(request)
	})
	for i := range 6 {
		u.run(append([]string{"-c"}[:min(i, 1)], "-z", fmt.Sprint("fact", 2*i, " is kept", strings.Repeat(" and so on", 1500)))...)
	}
	contains(t, string(u.lastRequest().Body), "fact0 is kept", "fact10 is kept")
}

func TestAKillDuringCompressionLosesNothing(t *testing.T) {
	var hung atomic.Bool
	model, asked := forgetful(1e6, 1e6), make(chan struct{})
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if isSummaryRequest(request) && !hung.Swap(true) {
			close(asked)
			return llmtest.Reply{Hang: true}
		}
		return model(request)
	})
	u.configure("  context_length: 8000\ncompression: {protect_last_n: 2, protect_first_n: 0}")
	long := strings.Repeat(" and so on", 700)
	u.run("-z", "fact2 is kept"+long)
	command := u.command("-c", "-z", "fact4 is kept"+long+long)
	wait := u.start(command)
	<-asked
	equal(t, command.Process.Kill(), nil)
	wait()
	u.run("-c", "-z", "third")
	contains(t, string(u.lastRequest().Body), "[CONTEXT COMPACTION", "fact2 is kept", "fact4 is kept")
}
