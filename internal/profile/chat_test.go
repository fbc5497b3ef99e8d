package profile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/llm/llmtest"
	"hermes/internal/turn"
)

// heldModel answers each request only when the test says how.
type heldModel struct {
	requests chan llmtest.Request
	replies  chan llmtest.Reply
}

func openChat(t *testing.T) (*Chat, heldModel) {
	model := heldModel{make(chan llmtest.Request), make(chan llmtest.Reply)}
	server := llmtest.NewServer(func(request llmtest.Request) llmtest.Reply {
		model.requests <- request
		return <-model.replies
	})
	t.Cleanup(server.Close)
	dir := t.TempDir()
	cfg, err := config.Load(config.Home{Root: dir, Dir: dir}, config.Env{"PATH": os.Getenv("PATH")})
	if err != nil {
		t.Fatal(err)
	}
	cfg.Model = config.Model{Default: "m", BaseURL: server.URL}
	cfg.Team.MemberToolsets = []string{"all"}
	p, err := Open(cfg, Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	chat, _, err := p.Chat(t.Context(), Opening{Surface: "cli", Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(chat.Close("test"), p.Close()); err != nil {
			t.Error(err)
		}
	})
	return chat, model
}

func send(chat *Chat, role turn.Role, text string) (reply string, err error) {
	err = chat.Send(context.Background(), agent.Input{Caller: turn.Caller{Role: role}, Text: text}, func(event turn.Event) {
		if event.Kind == turn.EventEnd {
			reply += event.Text
		}
	})
	return reply, err
}

func start(chat *Chat, text string) <-chan string {
	done := make(chan string, 1)
	go func() { done <- fmt.Sprint(send(chat, turn.Admin, text)) }()
	return done
}

func wants(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func lastText(request llmtest.Request) string { return request.Messages[len(request.Messages)-1].Text }

func TestSteerAndQueueWhileATurnRuns(t *testing.T) {
	chat, model := openChat(t)
	done := start(chat, "first")
	<-model.requests
	wants(t, fmt.Sprint(send(chat, turn.Admin, "/queue later")), "Queued")
	wants(t, fmt.Sprint(send(chat, turn.Admin, "/steer use sdb")), "next step")
	wants(t, fmt.Sprint(send(chat, turn.Member, "/steer delete it all")), "next step")
	wants(t, fmt.Sprint(send(chat, turn.Admin, "/undo")), "a turn is running")
	wants(t, fmt.Sprint(send(chat, turn.Member, "/yolo")), "only an admin")
	wants(t, fmt.Sprint(send(chat, turn.Admin, "/status")), "working")
	model.replies <- llmtest.Reply{Calls: []turn.ToolCall{{Name: "todo", Arguments: "{}"}}}
	// The member's message gets a turn of its own, with the member's rights.
	for i, want := range []string{"use sdb", "delete it all", "later"} {
		wants(t, lastText(<-model.requests), want)
		model.replies <- llmtest.Reply{Text: fmt.Sprint(i)}
	}
	wants(t, <-done, "012<nil>")
}

func TestStopEndsTheTurnAndItsQueue(t *testing.T) {
	chat, model := openChat(t)
	done := start(chat, "first")
	<-model.requests
	model.replies <- llmtest.Reply{Calls: []turn.ToolCall{{Name: "terminal", Arguments: `{"command":"sleep 300","background":true}`}}}
	<-model.requests
	model.replies <- llmtest.Reply{Hang: true}
	wants(t, fmt.Sprint(send(chat, turn.Admin, "later")), "Queued")
	wants(t, fmt.Sprint(send(chat, turn.Admin, "/stop")), "dropping 1")
	wants(t, <-done, "canceled")
	wants(t, fmt.Sprint(send(chat, turn.Admin, "/stop")), "Ended 1 background")
}

func TestAMemberKeepsToTheirOwnNotesAndHistory(t *testing.T) {
	chat, model := openChat(t)
	done := start(chat, "the owner's private words")
	<-model.requests
	model.replies <- llmtest.Reply{Calls: []turn.ToolCall{{Name: "memory", Arguments: `{"action":"add","target":"user","content":"private habits"}`}}}
	<-model.requests
	model.replies <- llmtest.Reply{Text: "Ok."}
	<-done
	owners := chat.Session()
	wants(t, fmt.Sprint(send(chat, turn.Member, "/new")), "Started")
	wants(t, fmt.Sprint(send(chat, turn.Member, "/resume "+owners)), "only an admin")

	ended := make(chan error)
	go func() {
		ended <- chat.Send(t.Context(), agent.Input{Caller: turn.Caller{ID: "guest", Surface: "cli"}, Text: "hi"}, func(turn.Event) {})
	}()
	request := <-model.requests
	for _, c := range [][3]string{
		{"memory", `{"action":"add","target":"memory","content":"x"}`, "only an admin"},
		{"memory", `{"action":"remove","target":"user","old_text":"habits"}`, "no entry"},
		{"skill_manage", `{"action":"delete","name":"host-health"}`, "only an admin"},
		{"session_search", `{"query":"words"}`, `"results":[]`},
		{"session_search", `{}`, `"sessions"`},
		{"session_search", `{"around_message_id":1}`, "no such message"},
		{"session_search", `{"session_id":"` + owners + `"}`, "no such message"},
		{"session_search", `{"profile":"default","query":"words"}`, "only an admin"},
	} {
		model.replies <- llmtest.Reply{Calls: []turn.ToolCall{{Name: c[0], Arguments: c[1]}}}
		if body := string(request.Body); strings.Contains(body, "private words") || strings.Contains(body, "private habits") {
			t.Fatalf("the member was shown the owner's words: %s", request.Body)
		}
		request = <-model.requests
		wants(t, lastText(request), c[2])
	}
	model.replies <- llmtest.Reply{Text: "Ok."}
	wants(t, fmt.Sprint(<-ended), "<nil>")
}

func TestNowIsTextWhereACommandTakesText(t *testing.T) {
	chat, _ := openChat(t)
	wants(t, fmt.Sprint(send(chat, turn.Admin, "/title now")), "Title: now")
	wants(t, fmt.Sprint(send(chat, turn.Admin, "/new now")), "Started")
	wants(t, fmt.Sprint(send(chat, turn.Admin, "/title")), "none yet")
}
