package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/turn"
)

func TestATaskRunsOverEachWire(t *testing.T) {
	for _, wire := range []string{llmtest.Chat, llmtest.Messages, llmtest.Responses} {
		t.Run(wire, func(t *testing.T) {
			first := shell("mkdir out && cd out && echo 42G")
			first.Reasoning, first.Usage = "look first", turn.Usage{Input: 100, Output: 7}
			u := newUser(t, first, call("write_file", `{"path":"report.md","content":"42G <logs>\n"}`), say("Wrote the checkpoint report."), say("Again."))
			u.configure("  api_mode: " + wire)

			got := u.run("-z", "find what fills this disk")
			equal(t, got.stdout, "Wrote the checkpoint report.\n")
			contains(t, got.stderr, "> terminal mkdir out", "session_id: ")
			equal(t, u.read("out/report.md"), "42G <logs>\n")
			contains(t, u.results()[0], `42G`)
			equal(t, u.lastRequest().Wire, wire)
			equal(t, u.model.Connections(), 1)
			contains(t, u.sql(`SELECT s.id, s.title FROM sessions s JOIN messages m ON m.session_id = s.id
				JOIN messages_fts f ON f.rowid = m.rowid WHERE messages_fts MATCH 'checkpoint'`), "|find what fills this disk")
			equal(t, u.sql(`SELECT message_count, tool_call_count, api_call_count, end_reason, input_tokens >= 100 FROM sessions`), "6|2|3|cli_close|1")
			equal(t, u.sql(`PRAGMA journal_mode`), "wal")
			equal(t, strings.Count(u.read(filepath.Join(u.home, "logs/agent.log")), "TOOL_CALL"), 2)

			before := u.lastRequest()
			u.write(filepath.Join(u.home, "SOUL.md"), "A new persona, for new sessions.")
			u.run("-c", "-z", "more")
			after := u.lastRequest()
			equal(t, after.System, before.System)
			equal(t, fmt.Sprint(after.Messages[:len(before.Messages)]), fmt.Sprint(before.Messages))
		})
	}
}

func TestTheFirstRequestIsSmall(t *testing.T) {
	u := newUser(t, say("Hello."))
	u.run("-z", "hi")
	if size := len(u.lastRequest().Body); size > 8000 {
		t.Errorf("the first request has %d bytes, over the budget of 8000", size)
	}
	contains(t, strings.Join(u.lastRequest().Tools, " "), "terminal", "read_file", "write_file", "patch", "search_files")
	equal(t, len(u.model.Requests()), 1) // no call for a title
}

func TestWithNoModelItSaysWhatToType(t *testing.T) {
	u := newUser(t)
	u.write(filepath.Join(u.home, "config.yaml"), "")
	contains(t, u.exits(78, "-z", "hi").stderr, "hermes config set model.default")
}

func TestFailuresSetTheExitCode(t *testing.T) {
	u := newUser(t, llmtest.Reply{Status: 401, Text: "key revoked"})
	got := u.exits(1, "chat", "-Q", "-q", "hi")
	equal(t, got.stdout, "")
	contains(t, got.stderr, "key revoked", "session_id: ")
	contains(t, u.read(filepath.Join(u.home, "logs/errors.log")), "key revoked")
	u.exits(2, "--no-such-flag")
	u.exits(2, "sesions")
	u.exits(2, "sessions", "lisst")
	u.exits(2, "-z", "")
	u.exits(1, "-r", "nothing", "-z", "hi")
	contains(t, u.run("--version").stdout, "commit")
	contains(t, u.run("completion", "bash").stdout, "__start_hermes")
}

func TestPipedInputAndPicturesAreAttached(t *testing.T) {
	u := newUser(t, say("A dot."), say("Still."))
	u.write("dot.png", "\x89PNG\r\n\x1a\nrest")
	command := u.command("-z", "explain", "--image", "dot.png")
	command.Stdin = strings.NewReader("\xff\xfeo\x00k\x00")
	equal(t, u.start(command)().code, 0)
	u.run("-c", "-z", "again")
	first := u.lastRequest().Messages[0]
	contains(t, first.Text, "explain\n\n<stdin>\nok\n</stdin>")
	equal(t, len(first.Images), 1)

	command = u.command("-z", "explain")
	command.Stdin = strings.NewReader(strings.Repeat("x", 5<<20))
	contains(t, u.start(command)().stderr, "over the limit of 4 MiB")
}

func TestWithoutATaskEachLineIsATurn(t *testing.T) {
	u := newUser(t, shell("export WHO=me"), say("one"), shell("echo $WHO"), say("two"))
	command := u.command("chat", "-Q")
	command.Stdin = strings.NewReader("first\n\nsecond")
	equal(t, u.start(command)().stdout, "one\ntwo\n")
	contains(t, u.results()[1], `"me`)
}

func TestJSONEvents(t *testing.T) {
	u := newUser(t, shell("exit 3"), say("All fine!"))
	var kinds []turn.EventKind
	var event turn.Event
	for line := range strings.Lines(u.run("-z", "go", "--json").stdout) {
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatal(err)
		}
		kinds = append(kinds, event.Kind)
	}
	equal(t, fmt.Sprint(slices.Compact(kinds)), "[turn_start tool_start tool_end text notice turn_end]")
	equal(t, event.Text, "All fine!")
}

func TestTheRuntimeShowsAFailureThatTheModelHides(t *testing.T) {
	u := newUser(t, call("read_file", `{"path":"absent"}`), say("\x1b]0;title\aAll fine!"))
	got := u.run("chat", "-Q", "-q", "go")
	contains(t, got.stderr, "failed: read_file")
	lacks(t, got.stdout, "\x1b", "\a")
}

func TestMaxTurnsEndsWithASummary(t *testing.T) {
	u := newUser(t, shell("echo 1"), shell("echo 2"), say("Two of three done."))
	got := u.exits(1, "-z", "count", "--max-turns", "2")
	equal(t, got.stdout, "Two of three done.\n")
	contains(t, got.stderr, "agent.max_turns")
	equal(t, u.lastRequest().NoCalls, true)
}

func TestARepeatedFailureEndsTheTurn(t *testing.T) {
	u := newUserOf(t, func(llmtest.Request) llmtest.Reply { return shell("cat absent") })
	contains(t, u.exits(1, "-z", "go").stdout, "failed 4 times", "cat absent")
	equal(t, len(u.model.Requests()), 4)
}

func TestAFailureBetweenNewStepsIsNoCircle(t *testing.T) {
	var replies []llmtest.Reply
	for i := range 6 {
		replies = append(replies, shell("false"), shell(fmt.Sprint("echo ", i)))
	}
	equal(t, newUser(t, append(replies, say("Done."))...).run("-z", "go").stdout, "Done.\n")
}

func TestCutOffArgumentsRunNothing(t *testing.T) {
	u := newUser(t, call("write_file", `{"path":"a","content":"x`), say("Sorry."))
	u.run("-z", "go")
	contains(t, u.results()[0], "nothing ran")
	if _, err := os.Stat(u.path("a")); err == nil {
		t.Error("the file was written")
	}
}

func TestAToolThatIsOffIsNeitherOfferedNorCallable(t *testing.T) {
	for name, setup := range map[string]struct {
		config string
		flags  []string
	}{
		"flag":     {"", []string{"-t", "file,todo"}},
		"platform": {"platform_toolsets:\n  cli: [file, web]", nil},
		"disabled": {"agent:\n  disabled_toolsets: [Terminal]", []string{"-t", "all"}},
		"custom":   {"custom_toolsets:\n  mine: [file, mine]\ntoolsets: [mine]", nil},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, together(shell("echo x > ran"), call("tool_call", `{"name":"terminal","arguments":{"command":"echo x > ran"}}`),
				call("tool_describe", `{"name":"process"}`)), say("No."))
			u.configure(setup.config)
			u.run(append(setup.flags, "-z", "go")...)
			equal(t, u.read("ran"), "")
			equal(t, slices.Contains(u.lastRequest().Tools, "terminal"), false)
			equal(t, slices.Contains(u.lastRequest().Tools, "read_file"), true)
			equal(t, strings.Count(strings.Join(u.results(), ""), "switched off"), 3)
		})
	}
}

func TestAMisspeltToolsetIsAnError(t *testing.T) {
	u := newUser(t)
	contains(t, u.exits(1, "-z", "go", "-t", "fiel").stderr, `"fiel"`, "file")
	contains(t, u.exits(1, "config", "set", "agent.disabled_toolsets", "web,termnal").stderr, "nothing was changed", `"termnal"`)
	lacks(t, u.run("config", "get", "agent.disabled_toolsets").stdout, "web")
	contains(t, u.run("config", "set", "toolsets", "fiel").stderr, `no toolset "fiel"`)
	u.configure("agent:\n  disabled_toolsets: [termnal]")
	contains(t, u.exits(1, "-z", "go").stderr, "termnal", "switches nothing off")
	u.run("config", "set", "toolsets", "file") // a fault that was there stands in nobody's way
	u.run("config", "set", "agent.disabled_toolsets", "terminal")
	u.run("config", "check")
}

func TestToolsOnDemand(t *testing.T) {
	u := newUser(t, together(call("tool_describe", `{"name":"process"}`), call("tool_call", `{"name":"process","arguments":{"action":"list"}}`),
		call("process", `{"action":"list"}`)), say("None."))
	u.run("-z", "go")
	equal(t, slices.Contains(u.lastRequest().Tools, "process"), false)
	contains(t, u.lastRequest().System, "process")
	contains(t, u.results()[0], `"parameters"`, "session_id")
	equal(t, u.results()[1], u.results()[2])
	lacks(t, u.results()[1], "error")
}

func TestThePromptHoldsSoulAndContextFiles(t *testing.T) {
	u := newUser(t, call("read_file", `{"path":"api/v1/a.go"}`), call("read_file", `{"path":"api/v1/a.go","limit":1}`), say("Ok."), say("Ok."))
	u.write(filepath.Join(u.home, "SOUL.md"), "\ufeff你是数据库管理员。\r\nBe careful.\r\n")
	u.write("AGENTS.md", "Use tabs.")
	u.write("CLAUDE.md", "Use spaces.")
	u.write("api/AGENTS.md", "Version every route.")
	u.write("api/v1/a.go", "package v1\n")
	u.run("-z", "go")
	contains(t, u.lastRequest().System, "你是数据库管理员。\nBe careful.", "Use tabs.", "Never claim a success", u.dir)
	lacks(t, u.lastRequest().System, "Use spaces.", "\ufeff", "You are Hermes", "Version every route.")
	contains(t, u.results()[0], "Version every route.")
	lacks(t, u.results()[1], "Version every route.")

	u.run("-z", "go", "--ignore-rules")
	lacks(t, u.lastRequest().System, "Be careful.", "Use tabs.")
}

func TestTheDirectoryAndTheTodoListSurviveARestart(t *testing.T) {
	u := newUser(t,
		together(shell("mkdir sub && cd sub"), call("todo", `{"todos":[{"content":"look"},{"content":"fix"}]}`)), say("Ok."),
		together(shell("pwd"), call("todo", `{"merge":true,"todos":[{"id":"1","status":"completed"}]}`), call("clarify", `{"question":"Which?"}`)), say("Ok."))
	u.run("-z", "go")
	u.run("-c", "go", "-z", "more")
	contains(t, u.results()[2], u.path("sub"))
	contains(t, u.results()[3], `{"id":"1","content":"look","status":"completed"},{"id":"2","content":"fix","status":"pending"}`)
	contains(t, u.results()[4], "nobody is here")
}

func TestANamedModelWritesTheTitle(t *testing.T) {
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply { return say(`"By ` + request.Model + `"`) })
	u.configure("auxiliary:\n  title_generation:\n    model: small")
	u.run("-z", "go")
	equal(t, u.sql(`SELECT title, api_call_count FROM sessions`), "By small|2")
}

func TestARiskyCommandIsRefusedWhenNobodyCanBeAsked(t *testing.T) {
	u := newUser(t, shell("rm -r scratch"), say("It was refused."))
	u.write("scratch/file", "kept")
	contains(t, u.run("-z", "go").stderr, "nobody can be asked")
	equal(t, u.read("scratch/file"), "kept")
}
