package main

import (
	"fmt"
	"strings"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/turn"
)

// typed runs a conversation of several lines, and requires that each succeeds.
func (u *user) typed(lines ...string) string {
	u.t.Helper()
	command := u.command("chat")
	command.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	got := u.start(command)()
	if got.code != 0 {
		u.t.Fatalf("exit %d\nstdout: %s\nstderr: %s", got.code, got.stdout, got.stderr)
	}
	return got.stdout
}

// recite answers with the first word of each message that the user has sent.
func recite(request llmtest.Request) llmtest.Reply {
	var words []string
	for _, message := range request.Messages {
		if message.From == turn.User {
			words = append(words, strings.Fields(message.Text)[0])
		}
	}
	return say(fmt.Sprint(words))
}

func TestSessionSlashCommands(t *testing.T) {
	u := newUserOf(t, recite)
	out := u.typed("/title Main line", "a", "b", "/UNDO", "c", "/retry", "/branch Side", "d", "/new", "/tmp is full", "/resu Main line", "/queue e", "/status", "/tools", "/help")
	contains(t, out, "[a b]\nUndid", "[a c]\n[a c]\n", "[a c d]\n", "[/tmp]\n", "[a c e]\n", "(Main line)", "terminal: terminal, process", "/branch [TITLE]")
	equal(t, u.sql(`SELECT title, message_count, end_reason FROM sessions ORDER BY started_at`), "Main line|6|cli_close\nSide|6|new_session\n/tmp is full|2|resumed_other")
	equal(t, u.sql(`SELECT group_concat(content) FROM messages WHERE NOT active AND role = 'user'`), "b,c")
	contains(t, u.run("sessions", "list").stdout, "Side", "Main line")
	contains(t, u.exits(1, "-z", "/udno").stderr, "/help")
	contains(t, u.exits(1, "-z", "/undo").stderr, "no turn yet")
}

func TestYoloLastsForOneSession(t *testing.T) {
	u := newUser(t, shell("rm -r a"), say("Ok."), shell("rm -r b"), say("Ok."))
	u.scratch("a", "b")
	u.typed("/yolo", "go", "/new", "go")
	equal(t, u.decisions(), "approved:yolo denied:nobody")
}
