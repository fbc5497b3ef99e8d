package main

import (
	"fmt"
	"strings"
	"testing"

	"hermes/internal/llm/llmtest"
)

func TestACommandSentInPiecesIsJudgedWhole(t *testing.T) {
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		switch len(request.Messages) {
		case 1:
			return call("terminal", `{"command":"sh","background":true}`)
		case 3:
			_, id, _ := strings.Cut(request.Messages[2].Text, `"session_id":"`)
			id, _, _ = strings.Cut(id, `"`)
			send := func(action, data string) llmtest.Reply {
				return call("process", fmt.Sprintf(`{"action":%q,"session_id":%q,"data":%q}`, action, id, data))
			}
			return together(send("write", "r"), send("submit", "m -r a"))
		}
		return say("Done.")
	})
	u.scratch("a")
	u.run("-z", "go")
	equal(t, u.decisions(), "allowed allowed denied:nobody")
	equal(t, u.read("a/file"), "kept")
}
