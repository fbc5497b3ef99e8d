package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/turn"
)

// served counts a request as a server might, and not as we estimate it.
func served(request llmtest.Request) int { return len(request.Body) * 10 / 38 }

func overflow(window int) llmtest.Reply {
	return llmtest.Reply{Status: 400, Raw: fmt.Sprintf(`{"error":{"type":"exceed_context_size_error","message":"the request exceeds the available context size","n_ctx":%d}}`, window)}
}

func isSummaryRequest(request llmtest.Request) bool {
	return strings.Contains(request.System, "keep the notes")
}

func lastMessage(request llmtest.Request) turn.Message {
	return request.Messages[len(request.Messages)-1]
}

// forgetful is a model that reads a file in every third turn. As a summariser it keeps only the even facts.
func forgetful(mainWindow, summaryWindow int) func(llmtest.Request) llmtest.Reply {
	evenFact := regexp.MustCompile(`fact\d*[02468] is \w+`)
	return func(request llmtest.Request) llmtest.Reply {
		last, reply := lastMessage(request), say("Noted. "+strings.Repeat("好的，已经记录。", 10))
		switch window := map[bool]int{false: mainWindow, true: summaryWindow}[isSummaryRequest(request)]; {
		case served(request) > window:
			return overflow(window)
		case isSummaryRequest(request):
			reply = say("Goal: none. " + strings.Join(evenFact.FindAllString(last.Text, -1), "; "))
		case strings.HasPrefix(last.Text, "read"):
			reply = call("read_file", `{"path":"data"}`)
		case strings.HasPrefix(last.Text, "recall"):
			reply = call("session_search", `{"query":"`+strings.Fields(last.Text)[1]+`"}`)
		}
		reply.Usage.Input = served(request)
		return reply
	}
}

func TestFiveHundredTurnsInASmallWindow(t *testing.T) {
	u := newUserOf(t, forgetful(32_768, 8192))
	u.configure("  context_length: 32768\nauxiliary: {compression: {model: small, context_length: 8192}}\nmemory: {nudge_interval: 0}")
	u.write("data", strings.Repeat("a line of a log that nobody will need again\n", 60))
	var lines []string
	for i := range 450 {
		line := fmt.Sprintf("turn %d %s", i, strings.Repeat("with some words in it ", 12))
		if i%9 == 0 {
			line += fmt.Sprintf("fact%d is value%dx", i/9, i/9)
		} else if i%3 == 0 {
			line = "read " + line
		}
		lines = append(lines, line)
	}
	for part := range slices.Chunk(lines, 150) { // with restarts, which must change no byte
		u.typed(append([]string{"/resume turn"}[:min(1, len(u.model.Requests()))], append(part, "/title turn")...)...)
	}
	context := string(u.lastRequest().Body)
	lines = []string{"/resume turn"}
	for fact := range 50 {
		lines = append(lines, fmt.Sprint("recall fact", fact))
	}
	u.typed(lines...)

	var before llmtest.Request
	var found string
	summaries, breaks := 0, 0
	for _, request := range u.model.Requests() {
		if isSummaryRequest(request) {
			summaries++
			equal(t, served(request) <= 8192, true)
			continue
		}
		equal(t, served(request) <= 32_768, true)
		equal(t, strings.Count(string(request.Body), "[CONTEXT COMPACTION") <= 1, true)
		if before.Body != nil && !extends(request, before) {
			breaks++
			equal(t, len(request.Body) < len(before.Body), true) // only a compression changes earlier bytes
		}
		if before = request; lastMessage(request).From == turn.Tool {
			found += lastMessage(request).Text
		}
	}
	for fact := range 50 {
		planted := fmt.Sprintf("fact%d is value%dx", fact, fact)
		if fact > 0 { // the first messages are never out of sight, so a search passes over them
			contains(t, found, planted)
		}
		if fact%2 == 0 && !strings.Contains(context, planted) {
			t.Errorf("the summaries lost %q", planted)
		}
	}
	if t.Logf("%d compressions, %d summariser calls", breaks, summaries); summaries < 5 || breaks > 60 {
		t.Error("too few summaries, or too many compressions")
	}
	equal(t, u.sql(`SELECT count(*) FROM messages WHERE role = 'user' AND active`), "500")
}

// extends reports whether request holds all of before, and then more.
func extends(request, before llmtest.Request) bool {
	return request.System == before.System && slices.Equal(request.Tools, before.Tools) && len(request.Messages) > len(before.Messages) &&
		fmt.Sprint(request.Messages[:len(before.Messages)]) == fmt.Sprint(before.Messages)
}

func TestAnOverflowTeachesTheWindow(t *testing.T) {
	u := newUserOf(t, forgetful(8192, 8192))
	u.write("data", strings.Repeat("one enormous result, far larger than the window\n", 490)+"the end\n")
	u.typed("fact2 is kept", "read it", "read it again", "the latest words")
	contains(t, lastMessage(u.lastRequest()).Text, "the latest words")
	contains(t, string(u.lastRequest().Body), "fact2 is kept", "session_search reads it whole")
	equal(t, u.sql(`SELECT count(*) FROM messages WHERE role = 'tool' AND length(content) > 20000`), "2")
}

func TestAFailedSummaryDropsNothing(t *testing.T) {
	var broken atomic.Bool
	broken.Store(true)
	model := forgetful(1e6, 1e6)
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if isSummaryRequest(request) && broken.Load() {
			return llmtest.Reply{}
		}
		return model(request)
	})
	u.configure("  context_length: 8000\ncompression: {protect_last_n: 2, protect_first_n: 0}")
	long := strings.Repeat(" and so on", 700)
	u.typed("first fact2 is kept"+long, "second"+long)
	contains(t, u.run("-c", "-z", "third").stderr, "nothing of it was dropped")
	equal(t, len(u.lastRequest().Messages), 5)

	broken.Store(false)
	contains(t, u.run("-c", "-z", "/compress here 1").stdout, "compressed the conversation")
	u.run("-c", "-z", "/branch")
	u.run("-c", "-z", "fourth")
	contains(t, u.lastRequest().Messages[0].Text, "[CONTEXT COMPACTION", "fact2 is kept")
	lacks(t, string(u.lastRequest().Body), "and so on")
	contains(t, string(u.lastRequest().Body), "third")

	// Going back behind the summary brings the originals back.
	u.configure("  context_length: 1000000")
	for _, line := range []string{"/undo", "/undo", "/undo", "again"} {
		u.run("-c", "-z", line)
	}
	contains(t, u.lastRequest().Messages[0].Text, "first fact2 is kept and so on")
}
