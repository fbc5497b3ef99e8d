package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"hermes/internal/llm/llmtest"
	"hermes/internal/realtest"
	"hermes/internal/turn"
)

// binary is the program under test, built once.
var binary string

// noExitDelay spares each run the race detector's one-second wait at exit.
const noExitDelay = "GORACE=atexit_sleep_ms=0 halt_on_error=1"

// noOSV keeps doctor from calling out.
const noOSV = "HERMES_OSV_URL=off"

func TestMain(m *testing.M) {
	if signal.Ignored(syscall.SIGHUP) { // or every program that the tests start would be under nohup too
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	dir, err := os.MkdirTemp("", "hermes-test-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = errors.Join(os.Chmod(dir, 0o755), build(dir))
	}
	if err != nil {
		panic(err)
	}
	m.Run()
	if err := engine.Stop(); err != nil {
		panic(err)
	}
}

func build(dir string) error {
	binary = filepath.Join(dir, "hermes")
	command := exec.Command("go", "build", "-o", binary)
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		command.Args = append(command.Args, "-race")
	}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Setup: func(env *testscript.Env) error {
		env.Setenv("HOME", env.WorkDir)
		env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
		env.Vars = append(env.Vars, noExitDelay, noOSV)
		return nil
	}})
}

// user is a person with a home, a working directory and a scripted model.
type user struct {
	t         *testing.T
	home, dir string // home is the Hermes home
	program   string
	env       []string
	model     *llmtest.Server
}

func newUser(t *testing.T, replies ...llmtest.Reply) *user {
	return newUserOf(t, llmtest.Script(replies...))
}

func newUserOf(t *testing.T, answer func(llmtest.Request) llmtest.Reply) *user {
	t.Parallel()
	root := t.TempDir()
	t.Cleanup(func() { // the children of a process that was killed may write for a moment longer
		for deadline := time.Now().Add(10 * time.Second); os.RemoveAll(root) != nil && time.Now().Before(deadline); {
			time.Sleep(50 * time.Millisecond)
		}
	})
	u := &user{t: t, program: binary, home: filepath.Join(root, ".hermes"), dir: filepath.Join(root, "work"), model: llmtest.NewServer(answer)}
	u.env = []string{"HOME=" + root, "PATH=" + os.Getenv("PATH"), noExitDelay, noOSV}
	u.write(".keep", "")
	u.configure("")
	t.Cleanup(func() {
		u.model.Close()
		for i, request := range u.model.Requests() {
			if request.Invalid != nil {
				t.Errorf("request %d is invalid: %v\n%s", i, request.Invalid, request.Body)
			}
		}
	})
	return u
}

// configure writes config.yaml: the model section, which more may continue, then more.
func (u *user) configure(more string) {
	u.write(filepath.Join(u.home, "config.yaml"), "model:\n  default: scripted\n  provider: custom\n  base_url: "+u.model.URL+"\n"+more+"\n")
}

func (u *user) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(u.dir, name)
}

func (u *user) write(name, content string) {
	u.t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(u.path(name)), 0o700), os.WriteFile(u.path(name), []byte(content), 0o600)); err != nil {
		u.t.Fatal(err)
	}
}

// read returns a file's content, or "" if there is none.
func (u *user) read(name string) string {
	data, _ := os.ReadFile(u.path(name))
	return string(data)
}

func (u *user) command(args ...string) *exec.Cmd {
	u.model.Requests() // its lock shows the race detector that what the test has set up comes before the model's answers
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	u.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, u.program, args...)
	command.Dir, command.Env = u.dir, u.env
	return command
}

type result struct {
	stdout, stderr string
	code           int
}

func (u *user) start(command *exec.Cmd) (wait func() result) {
	u.t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Start(); err != nil {
		u.t.Fatal(err)
	}
	return func() result {
		_ = command.Wait() // the exit code tells
		return result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
	}
}

// exits runs hermes and requires an exit code.
func (u *user) exits(code int, args ...string) result {
	u.t.Helper()
	got := u.start(u.command(args...))()
	if got.code != code {
		u.t.Fatalf("hermes %q exited with %d, want %d\nstdout: %s\nstderr: %s", args, got.code, code, got.stdout, got.stderr)
	}
	return got
}

func (u *user) run(args ...string) result {
	u.t.Helper()
	return u.exits(0, args...)
}

// sql runs a query in the stock sqlite3.
func (u *user) sql(query string) string {
	u.t.Helper()
	output, err := exec.Command(realtest.Program(u.t, "sqlite3"), "-cmd", ".timeout 10000", filepath.Join(u.home, "state.db"), query).CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s: %v: %s", query, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (u *user) lastRequest() llmtest.Request {
	requests := u.model.Requests()
	return requests[len(requests)-1]
}

// results returns the tool results that the model last saw.
func (u *user) results() (results []string) {
	for _, message := range u.lastRequest().Messages {
		if message.From == turn.Tool {
			results = append(results, message.Text)
		}
	}
	return results
}

func say(text string) llmtest.Reply { return llmtest.Reply{Text: text} }

func call(name, arguments string) llmtest.Reply {
	return llmtest.Reply{Calls: []turn.ToolCall{{Name: name, Arguments: arguments}}}
}

func shell(command string) llmtest.Reply {
	quoted, _ := json.Marshal(command)
	return call("terminal", `{"command":`+string(quoted)+`}`)
}

func together(replies ...llmtest.Reply) (all llmtest.Reply) {
	for _, reply := range replies {
		all.Calls = append(all.Calls, reply.Calls...)
	}
	return all
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			t.Errorf("%q must not be in:\n%s", bad, text)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

// eventually waits for something that another process does and gives no signal of.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	tick, deadline := time.Tick(5*time.Millisecond), time.After(time.Minute)
	for !happened() {
		select {
		case <-tick:
		case <-deadline:
			t.Fatal("never happened:", what)
		}
	}
}
