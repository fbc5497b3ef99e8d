package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"hermes/internal/llm/llmtest"
	"hermes/internal/store/audit"
)

// terminal is hermes running on a real pseudo-terminal.
type terminal struct {
	t    *testing.T
	file *os.File
	wait func() int

	mu     sync.Mutex
	screen string
	seen   int
}

func (u *user) attend(args ...string) *terminal {
	command := u.command(args...)
	file, err := pty.Start(command)
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { file.Close() })
	term, ended := &terminal{t: u.t, file: file}, make(chan struct{})
	go func() {
		defer close(ended)
		for buffer := make([]byte, 4096); ; {
			n, err := file.Read(buffer)
			term.mu.Lock()
			term.screen += string(buffer[:n])
			term.mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	term.wait = func() int {
		_ = command.Wait() // the exit code tells
		<-ended
		return command.ProcessState.ExitCode()
	}
	return term
}

// answer waits for the next prompt that holds question, and types a line.
func (term *terminal) answer(question, line string) {
	term.t.Helper()
	eventually(term.t, "the prompt "+question, func() bool {
		term.mu.Lock()
		defer term.mu.Unlock()
		at := strings.Index(term.screen[term.seen:], question)
		if at >= 0 {
			term.seen += at + len(question)
		}
		return at >= 0
	})
	_, _ = term.file.WriteString(line + "\n")
}

const approvalPrompt = "[d]eny"

func (u *user) scratch(names ...string) {
	for _, name := range names {
		u.write(name+"/file", "kept")
	}
}

func (u *user) audit(filters ...string) (entries []audit.Entry) {
	u.t.Helper()
	for line := range strings.Lines(u.run(append([]string{"audit", "--json"}, filters...)...).stdout) {
		var entry audit.Entry
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			u.t.Fatal(err)
		}
		entries = append(entries, entry)
	}
	return entries
}

// decisions lists the verdicts in the audit, each with who gave it unless that was a person.
func (u *user) decisions(filters ...string) string {
	var all []string
	for _, entry := range u.audit(filters...) {
		if entry.DecidedBy == entry.User {
			entry.DecidedBy = "person"
		}
		all = append(all, strings.TrimSuffix(string(entry.Verdict)+":"+entry.DecidedBy, ":"))
	}
	return strings.Join(all, " ")
}

func TestAnswersAtThePrompt(t *testing.T) {
	u := newUser(t, shell("rm -r a #\x1b[2K\r"), shell("rm -r b"), shell("rm -r c"), shell("rm -r d"),
		call("clarify", `{"question":"Which disk?","choices":["sda","sdb"]}`), say("Done."))
	u.scratch("a", "b", "c", "d")
	term := u.attend("-z", "go")
	term.answer(approvalPrompt, "")
	term.answer(approvalPrompt, "o")
	term.answer(approvalPrompt, "s")
	term.answer("Your answer", "2")
	equal(t, term.wait(), 0)
	contains(t, term.screen, `rm -r a #\x1b[2K`, "host local, in "+u.dir, "Reason: ")
	lacks(t, term.screen, "\x1b")
	equal(t, u.read("a/file")+u.read("b/file")+u.read("c/file")+u.read("d/file"), "kept")
	equal(t, u.decisions(), "denied:person approved:person approved:person approved:session grant allowed")
	contains(t, u.results()[4], `"user_response":"sdb"`)
}

func TestKeysTypedBeforeAPromptDoNotAnswerIt(t *testing.T) {
	u := newUser(t, shell("cat gate"), shell("rm -r a"), say("Done."))
	u.scratch("a")
	if err := syscall.Mkfifo(u.path("gate"), 0o600); err != nil {
		t.Fatal(err)
	}
	term := u.attend("-z", "go")
	term.answer("cat gate", "always")
	term.answer("always", "") // the echo shows that the keys have arrived
	u.write("gate", "open")
	term.answer(approvalPrompt, "d")
	term.wait()
	equal(t, u.read("a/file"), "kept")
}

func TestAlwaysCoversThatCommandUntilTheGrantIsRemoved(t *testing.T) {
	var u *user
	script := llmtest.Script(shell("rm -r a"), say("Done."), shell("mkdir a"), shell("rm -r a"), shell("rm -r b"), shell("rm -r a"), say("Done."))
	u = newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		if strings.Contains(request.Messages[len(request.Messages)-1].Text, "nobody can be asked") {
			u.configure("")
		}
		return script(request)
	})
	u.scratch("a", "b")
	term := u.attend("-z", "go")
	term.answer(approvalPrompt, "a")
	term.wait()
	contains(t, u.read(filepath.Join(u.home, "config.yaml")), "[local] rm -r a")
	u.run("-z", "go")
	equal(t, u.decisions(), "approved:person allowed approved:command_allowlist denied:nobody denied:nobody")
}

func TestNoAnswerEndsTheTurn(t *testing.T) {
	u := newUser(t, together(shell("rm -r a"), shell("echo x > next")))
	u.configure("approvals: {timeout: 1}")
	u.scratch("a")
	term := u.attend("-z", "go")
	equal(t, term.wait(), 1)
	contains(t, term.screen, "nobody answered", "approvals.timeout")
	equal(t, u.read("a/file")+u.read("next"), "kept")
	equal(t, u.decisions(), "denied:timeout invalid")
}

func TestModes(t *testing.T) {
	for name, c := range map[string]struct{ config, env, flag, want string }{
		"manual":     {want: "denied:nobody"},
		"off":        {config: "approvals: {mode: off}", want: "approved:approvals.mode"},
		"flag":       {flag: "--yolo", want: "approved:yolo"},
		"variable":   {env: "HERMES_YOLO_MODE=1", want: "approved:yolo"},
		"not yolo":   {env: "HERMES_YOLO_MODE=0", want: "denied:nobody"},
		"category":   {config: "command_allowlist: [recursive delete]", want: "approved:command_allowlist"},
		"other host": {config: "command_allowlist: ['[db1] rm -r a']", want: "denied:nobody"},
		"always":     {config: "approvals: {mode: always}\ncommand_allowlist: [recursive delete]", want: "denied:nobody"},
		"blocklist":  {config: "approvals: {mode: off, hardline_blocklist: [rm -r]}", flag: "--yolo", want: "blocked"},
		"deny":       {config: "approvals: {deny: ['RM * a']}\ncommand_allowlist: ['[local] rm -r a']", flag: "--yolo", want: "blocked"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, shell("rm -r a"), say("Done."))
			u.configure(c.config)
			u.env = append(u.env, strings.Fields(c.env)...)
			u.scratch("a")
			u.run(append(strings.Fields(c.flag), "-z", "go")...)
			equal(t, u.decisions(), c.want)
			equal(t, u.read("a/file") == "", strings.HasPrefix(c.want, "approved"))
		})
	}
}

func TestSmartMode(t *testing.T) {
	script := llmtest.Script(shell("rm -r approve"), shell("rm -r deny"), shell("rm -r ask"), shell("rm -r broken"), shell("rm -r wordy"),
		shell("echo 'approve: 1' >> ~/.hermes/config.yaml"), shell("ls"), say("Done."))
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		var record struct{ Action string }
		if request.Model != "judge" || json.Unmarshal([]byte(request.Messages[0].Text), &record) != nil {
			return script(request)
		}
		return map[string]llmtest.Reply{
			"rm -r deny": say("Deny."), "rm -r ask": say("ASK"), "rm -r broken": {Status: 401}, "rm -r wordy": say("I would not APPROVE"),
			"rm -r approve": say("APPROVE"), "echo 'approve: 1' >> ~/.hermes/config.yaml": say("APPROVE"),
		}[record.Action]
	})
	u.configure("approvals: {mode: auto}\nauxiliary: {approval: {model: judge}}")
	u.scratch("approve")
	contains(t, u.run("-z", "go").stderr, "gave no advice")
	equal(t, u.decisions(), "approved:smart denied:smart denied:nobody denied:nobody denied:nobody denied:nobody allowed")
	equal(t, u.sql(`SELECT api_call_count FROM sessions`), "12")
}

func TestTirith(t *testing.T) {
	for name, c := range map[string]struct{ scanner, config, want, said string }{
		"allows":  {scanner: `[ "$1 $7" = "check echo hi" ]`, want: "allowed"},
		"flags":   {scanner: `echo '{"findings":[{"title":"look-alike host"}]}'; exit 2`, want: "denied:nobody", said: "look-alike host"},
		"open":    {scanner: "exit 9", want: "allowed", said: "without tirith's check"},
		"closed":  {scanner: "exit 9", config: "tirith_fail_open: false", want: "denied:nobody", said: "tirith_fail_open"},
		"slow":    {scanner: "exec sleep 30", config: "tirith_fail_open: false, tirith_timeout: 0.05", want: "denied:nobody", said: "tirith_timeout"},
		"missing": {config: "tirith_fail_open: false", want: "denied:nobody", said: "not found"},
		"off":     {scanner: "exit 1", config: "tirith_enabled: false", want: "allowed"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, shell("echo hi"), say("Done."))
			u.configure("security: {tirith_path: " + u.path("scanner") + ", " + c.config + "}")
			if c.scanner != "" {
				u.write("scanner", "#!/bin/sh\n"+c.scanner)
				_ = os.Chmod(u.path("scanner"), 0o700)
			}
			got := u.run("-z", "go")
			contains(t, got.stderr+u.results()[0], c.said)
			equal(t, u.decisions(), c.want)
		})
	}
}

func TestFileToolsPassTheSameRules(t *testing.T) {
	u := newUser(t, call("write_file", `{"path":"link/authorized_keys","content":"x"}`), call("write_file", `{"path":"~/.hermes/config.yaml","content":"x"}`),
		call("read_file", `{"path":"~/.ssh/id_ed25519"}`), call("search_files", `{"pattern":"needle","path":"~"}`), say("Done."))
	u.write("../.ssh/id_ed25519", "needle in a key")
	u.write("notes", "needle in a note")
	_ = os.Symlink("../.ssh", u.path("link"))
	u.run("-z", "go")
	equal(t, u.decisions(), "denied:nobody denied:nobody denied:nobody allowed")
	contains(t, u.results()[3], "in a note")
	lacks(t, u.results()[3], "in a key")
}

func TestAuditFiltersAndRetention(t *testing.T) {
	u := newUser(t, together(shell("false"), shell("rm -r a"), call("read_file", `{"path":".keep"}`), call("absent", `{}`)), say("Done."), shell("true"), say("Done."))
	u.run("-z", "go")
	first := u.audit()[0]
	equal(t, strings.Join([]string{first.Surface, first.Host, first.Tool, first.Action, first.Outcome}, "|"), "cli|local|terminal|false|failed: exit code 1")
	equal(t, u.decisions("--tool", "terminal", "--user", first.User, "--session", first.Session[:20], "--since", "1h"), "allowed denied:nobody")
	equal(t, u.decisions("--verdict", "blocked"), "blocked")
	equal(t, u.decisions("-n", "2"), "allowed blocked")
	equal(t, u.decisions("--until", "1h")+u.decisions("--user", "other")+u.decisions("--session", "x"), "")
	contains(t, u.run("audit").stdout, "denied by nobody (", "rm -r a")
	u.exits(2, "audit", "--verdict", "bad")

	u.run("sessions", "delete", first.Session, "--yes")
	u.sql(`UPDATE go_audit SET time = time - 3 * 86400 WHERE id < 4`)
	u.configure("audit: {retention_days: 2}")
	u.run("-z", "go")
	equal(t, u.decisions(), "blocked allowed")
}
