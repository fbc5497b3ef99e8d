package shelltool

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"hermes/internal/config"
	"hermes/internal/host/local"
	"hermes/internal/host/shell"
	"hermes/internal/tool"
)

type fixture struct {
	*testing.T
	env   *tool.Env
	tools []tool.Tool
}

func newFixture(t *testing.T, settings config.Settings) fixture {
	dir := t.TempDir()
	sh := shell.New(local.New([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}), dir, nil)
	t.Cleanup(func() { sh.Close() })
	return fixture{t, &tool.Env{Shell: sh}, Tools(settings, "")}
}

func (f fixture) prepare(name, arguments string) (tool.Call, error) {
	i := slices.IndexFunc(f.tools, func(t tool.Tool) bool { return t.Name == name })
	return f.tools[i].Prepare(f.Context(), f.env, json.RawMessage(arguments))
}

// call checks that the result, as JSON, or the error contains want.
func (f fixture) call(name, arguments, want string) (result any, effects []tool.Effect) {
	f.Helper()
	call, err := f.prepare(name, arguments)
	if err == nil {
		result, err = call.Run(f.Context())
	}
	got, _ := json.Marshal(result)
	if err != nil {
		got = []byte(err.Error())
	}
	if !strings.Contains(string(got), want) {
		f.Errorf("%s %s: got %s, want %s", name, arguments, got, want)
	}
	return result, call.Effects
}

func TestTerminal(t *testing.T) {
	settings := config.Defaults()
	settings.ToolOutput.MaxBytes = 20
	f := newFixture(t, settings)
	home := f.env.Shell.Dir()
	result, _ := f.call("terminal", `{"command":"mkdir sub; echo hi; exit 3"}`, `{"output":"hi","exit_code":3}`)
	if got := result.(tool.Failer).Failure(); got != "exit code 3" {
		t.Errorf("the failure is %q", got)
	}
	_, effects := f.call("terminal", `{"command":"true","workdir":"~/sub"}`, `{"output":"","exit_code":0}`)
	if want := (tool.Effect{Kind: tool.Execute, Target: "true", Dir: home + "/sub"}); !slices.Equal(effects, []tool.Effect{want}) {
		t.Errorf("the effects are %v", effects)
	}
	f.call("terminal", `{"command":"echo 一二三四五六七八九十"}`, `"一二\n[... 15 bytes omitted ...]\n八九十"`)
	f.call("terminal", `{"command":"echo a; echo b","pty":true}`, `"a\nb"`)
	f.call("terminal", `{"command":"true","timeout":601}`, "1 to 600 seconds")
	f.call("terminal", `{"command":"a\u0000"}`, "NUL")

	stale, _ := f.prepare("terminal", `{"command":"true"}`)
	f.call("terminal", `{"command":"cd sub"}`, `"exit_code":0`)
	if _, err := stale.Run(t.Context()); err == nil {
		t.Error("a command ran in another directory than it declared")
	}
}

func TestTimeout(t *testing.T) {
	settings := config.Defaults()
	settings.Terminal.Timeout = 0.05
	newFixture(t, settings).call("terminal", `{"command":"sleep 300"}`, `"exit_code":124,"error":"timed out after 0.05 s`)
}

func TestProcess(t *testing.T) {
	f := newFixture(t, config.Defaults())
	start := func(command string) func(action, more, want string, kinds ...tool.EffectKind) {
		result, _ := f.call("terminal", fmt.Sprintf(`{"command":%q,"background":true}`, command), `"session_id":"proc_`)
		return func(action, more, want string, kinds ...tool.EffectKind) {
			t.Helper()
			_, effects := f.call("process", fmt.Sprintf(`{"action":%q,"session_id":%q%s}`, action, result.(terminalResult).SessionID, more), want)
			if !slices.EqualFunc(effects, kinds, func(e tool.Effect, kind tool.EffectKind) bool { return e.Kind == kind }) {
				t.Errorf("%s has the effects %v", action, effects)
			}
		}
	}
	cat := start("cat; exit 4")
	cat("poll", "", `"status":"running"`)
	cat("write", `,"data":"a\nb"`, `"bytes_written":3`, tool.Execute)
	cat("submit", `,"data":"c\nd"`, `"bytes_written":4`, tool.Execute)
	cat("close", "", `"ok"`, tool.Change)
	cat("wait", "", `"status":"exited","exit_code":4,"output":"a\nbc\nd"`, tool.Change)
	cat("log", `,"limit":1`, `"output":"d","total_lines":3`)
	cat("log", `,"offset":0,"limit":2`, `"output":"a\nbc"`)
	cat("write", `,"data":"x"`, "has ended", tool.Execute)
	cat("kill", "", "already_exited", tool.Change)
	cat("dance", "", "unknown action")
	start("sleep 300")("kill", "", `"killed"`, tool.Change)
	f.call("process", `{"action":"list"}`, `"command":"sleep 300"`)
	f.call("process", `{"action":"poll","session_id":"proc_0"}`, "no background process")
}
