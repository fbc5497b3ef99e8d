package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/realtest"
	"hermes/internal/turn"
)

// dictated makes the call that a message spells as "TOOL {ARGUMENTS}".
func dictated(request llmtest.Request) llmtest.Reply {
	last := request.Messages[len(request.Messages)-1]
	line, _, _ := strings.Cut(last.Text, "\n")
	if name, arguments, _ := strings.Cut(line, " "); last.From == turn.User && strings.HasPrefix(arguments, "{") {
		return call(name, arguments)
	}
	return llmtest.Reply{Text: "Done.", Reasoning: "Thinking."}
}

func TestACPWithTheOfficialClient(t *testing.T) {
	u := newUserOf(t, dictated)
	u.configure("  aliases: {quick: small}\nmemory: {nudge_interval: 0}\nterminal: {cwd: /}")
	if err := os.Symlink(binary, u.path("hermes-acp")); err != nil {
		t.Fatal(err)
	}
	script, _ := filepath.Abs("testdata/acp/editor.mjs")
	u.program = realtest.Program(t, "node")
	contains(t, u.run(script, realtest.Installed(t, "node/node_modules/@agentclientprotocol/sdk"), u.path("hermes-acp"), u.dir).stdout, "all done")

	request := u.lastRequest()
	last := request.Messages[len(request.Messages)-1]
	equal(t, request.Model, "small")
	contains(t, last.Text, "compare [/src/a b.go][/src/c.go]", "/src/c.go]\nsee @file:a.txt")
	lacks(t, last.Text, "two")
	contains(t, string(request.Body), "data:image/png;base64,iVBORw0KGgo=")
	equal(t, u.sql("SELECT source, end_reason FROM sessions"), "acp|acp_close")
}

// peer speaks JSON-RPC to hermes line by line, and answers none of its requests.
type peer struct {
	*user
	process *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
	id      int
}

func (u *user) peer(args ...string) *peer {
	p := &peer{user: u, process: u.command(args...)}
	p.in, _ = p.process.StdinPipe()
	out, _ := p.process.StdoutPipe()
	p.out = bufio.NewReader(out)
	if err := p.process.Start(); err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(p.leave)
	return p
}

func (p *peer) leave() {
	if p.in.Close() == nil {
		_, _ = io.Copy(io.Discard, p.out)
		if err := p.process.Wait(); err != nil {
			p.t.Error(err)
		}
	}
}

// ask returns all that arrives up to and including the response.
func (p *peer) ask(method, params string) (lines string) {
	p.t.Helper()
	p.id++
	fmt.Fprintf(p.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", p.id, method, params)
	for {
		line, err := p.out.ReadString('\n')
		var message struct {
			JSONRPC, Method string
			ID              int
		}
		if err != nil || json.Unmarshal([]byte(line), &message) != nil || message.JSONRPC != "2.0" {
			p.t.Fatalf("%q is not JSON-RPC (%v), after:\n%s", line, err, lines)
		}
		if lines += line; message.Method == "" && message.ID == p.id {
			return lines
		}
	}
}

// thread opens a session, and returns a way to prompt it.
func (p *peer) thread(dir, servers string) (prompt func(text string) string) {
	p.t.Helper()
	answer := p.ask("session/new", fmt.Sprintf(`{"cwd":%q,"mcpServers":[%s]}`, dir, servers))
	_, id, found := strings.Cut(answer[strings.LastIndex(answer, `{"jsonrpc"`):], `"sessionId":"`)
	if id, _, _ = strings.Cut(id, `"`); !found {
		p.t.Fatal(answer)
	}
	return func(text string) string {
		return p.ask("session/prompt", fmt.Sprintf(`{"sessionId":%q,"prompt":[{"type":"text","text":%q}]}`, id, text))
	}
}

func TestACPSaysThatNoModelIsSetUpAndRecovers(t *testing.T) {
	u := newUserOf(t, dictated)
	u.write(filepath.Join(u.home, "config.yaml"), "")
	contains(t, u.exits(1, "acp", "--check").stderr, "no model is set up")
	editor := u.peer("acp")
	contains(t, editor.ask("session/new", `{"cwd":"/","mcpServers":[]}`), `"message":"no model is set up`, "hermes ")
	u.configure("")
	contains(t, editor.ask("session/new", `{"cwd":"here","mcpServers":[]}`), "absolute path")
	prompt := editor.thread(u.dir, "")
	contains(t, prompt("hello"), "end_turn")
	contains(t, prompt(" "), "the prompt is empty")
	contains(t, prompt("/nonsense"), "there is no command /nonsense")
}

func TestACPDeniesOnTimeoutMasksSecretsAndLeavesNoProcess(t *testing.T) {
	u := newUserOf(t, dictated)
	u.configure("approvals: {timeout: 1}")
	u.write(filepath.Join(u.home, ".env"), "MY_TOKEN=very-secret-value\n")
	u.write("old/key", "very-secret-value\n")
	editor := u.peer("acp")
	prompt := editor.thread(u.dir, "")
	contains(t, prompt(`terminal {"command":"rm -r old"}`), "approvals.timeout", `"status":"failed"`)
	equal(t, u.read("old/key"), "very-secret-value\n")
	shown := prompt(`terminal {"command":"cat old/key"}`) + prompt(`write_file {"path":"old/key","content":"new"}`)
	contains(t, shown, `"type":"diff"`)
	lacks(t, shown, "very-secret-value")

	prompt(`terminal {"command":"echo $$ > pid; sleep 600","background":true}`)
	eventually(t, "the job starts", func() bool { return strings.HasSuffix(u.read("pid"), "\n") })
	editor.leave()
	awaitEnd(t, u.read("pid"))
}

func awaitEnd(t *testing.T, pid string) {
	t.Helper()
	id, err := strconv.Atoi(strings.TrimSpace(pid))
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, "the process ends", func() bool {
		state, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id))
		return syscall.Kill(id, 0) != nil || strings.Contains(string(state), ") Z ")
	})
}

func TestTheEditorsFolderNeverMovesThePathLimits(t *testing.T) {
	u := newUserOf(t, dictated)
	u.write("allowed/sub/a.txt", "inside")
	u.write("project/b.txt", "outside the limits")
	u.configure("terminal: {sandbox: workspace, cwd: " + u.path("allowed") + "}")
	editor := u.peer("acp")
	contains(t, editor.thread(u.path("allowed/sub"), "")(`read_file {"path":"a.txt"}`), "inside")
	shown := editor.thread(u.path("project"), "")(`read_file {"path":"` + u.path("project/b.txt") + `"}`)
	contains(t, shown, "the editor's folder is outside the path limits", `"status":"failed"`)
	lacks(t, shown, "outside the limits")
}
