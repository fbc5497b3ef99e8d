package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/surface/gateway/telegram/telegramtest"
)

var pythonHermes = flag.String("python-hermes", "", "the Python Hermes's `program`, for TestInterop")

// TestInterop takes a home from the real Python Hermes to ours and back. `make interop` runs it.
func TestInterop(t *testing.T) {
	if *pythonHermes == "" {
		t.Skip("it needs -python-hermes")
	}
	if interfaces, _ := net.Interfaces(); slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		t.Fatal("the Python Hermes calls out, so it runs only where there is nothing but loopback")
	}
	b := newBotOn(newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if len(request.Tools) == 0 { // it asks for titles
			return say("A title")
		}
		return obey(request)
	}), "telegram", telegramtest.New(t))
	b.configure("  context_length: 200000\nsession_reset: {mode: none}")
	theirs, python := *b.user, *b.user
	theirs.program, python.program = *pythonHermes, filepath.Join(filepath.Dir(*pythonHermes), "python")
	script := func(name string, args ...string) string {
		path, _ := filepath.Abs("testdata/interop/" + name)
		return python.run(append([]string{path}, args...)...).stdout
	}
	read := func() (rows map[string]map[string]string) {
		if err := json.Unmarshal([]byte(script("read.py")), &rows); err != nil {
			t.Fatal(err)
		}
		return rows
	}

	theirs.run("chat", "-Q", "-q", "run echo 磁盘 from-python")
	first := b.sql("SELECT id FROM sessions")
	theirs.run("chat", "-Q", "-q", `use memory {"action":"add","target":"memory","content":"db7 is the replica"}`)
	script("fill.py", b.direct(owner))
	before := read()

	contains(t, b.run("migrate").stdout, "scheduled jobs: 1", "kanban tasks: 1", "chats that carry on in their sessions: 1", "paired on telegram: 1", "MEMORY.md: 1")
	for id, known := range map[string]string{first: "磁盘 from-python", "lineage": "the summary of part one", "picture": "iVBORw0KGgo=", "rewound": "a kept question"} {
		b.run("-r", id, "-z", "run echo from-go")
		contains(t, string(b.lastRequest().Body), known, "db7 is the replica")
		lacks(t, string(b.lastRequest().Body), "an undone question", "before the compression")
	}
	b.run("-z", `use memory {"action":"add","target":"memory","content":"db8 is the spare"}`)
	b.run("cron", "create", "every 2d", "check the logs", "--name", "from-go")
	b.run("kanban", "create", "task-from-go")
	contains(t, b.run("sessions", "search", "机架").stdout, "picture")
	b.write(b.home+"/.env", strings.Join(b.service.Env(), "\n"))
	b.launch()
	b.asks(owner, "say in the chat again", "in the chat again")
	contains(t, string(b.lastRequest().Body), "said in the chat")
	b.stop(syscall.SIGTERM)

	after, values := read(), 0
	// Another turn moves these, in the sessions that had one.
	moved := strings.Fields("ended_at end_reason message_count tool_call_count input_tokens output_tokens api_call_count title model billing_provider billing_base_url")
	for name, row := range before {
		continued := len(after["replay "+strings.TrimPrefix(name, "sessions ")]) > len(before["replay "+strings.TrimPrefix(name, "sessions ")])
		for column, value := range row {
			if values++; after[name][column] != value && (!continued || !slices.Contains(moved, column)) {
				t.Errorf("%s: %s was %.100s, and is %.100s", name, column, value, after[name][column])
			}
		}
	}
	replayed := 0
	for name, messages := range after {
		if strings.HasPrefix(name, "replay ") {
			replayed += len(messages)
		}
	}
	equal(t, fmt.Sprint(replayed), b.sql("SELECT count(*) FROM messages WHERE active"))
	t.Logf("compared %d values in %d rows", values, len(before))

	theirs.run("chat", "-Q", "-r", first, "-q", "say back again")
	contains(t, string(b.model.Requests()[slices.IndexFunc(b.model.Requests(), func(r llmtest.Request) bool { return strings.Contains(string(r.Body), "back again") })].Body), "from-go", "from-python")
	contains(t, theirs.run("cron", "list").stdout, "from-python", "from-go")
	contains(t, theirs.run("kanban", "list").stdout, "task-from-python", "task-from-go")
	contains(t, b.run("sessions", "search", "back again").stdout, first)
	equal(t, b.sql("PRAGMA integrity_check; SELECT count(*) FROM messages_fts WHERE messages_fts MATCH 'spare'"), "ok\n"+b.sql("SELECT count(*) FROM messages WHERE content || coalesce(tool_calls, '') LIKE '%spare%'"))
}
