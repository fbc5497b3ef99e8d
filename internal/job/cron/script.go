package cron

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"hermes/internal/host"
	"hermes/internal/host/local"
	"hermes/internal/host/shell"
	"hermes/internal/store/audit"
)

// interpreter goes by the name, as the Python Hermes does.
func interpreter(script string) string {
	if extension := strings.ToLower(path.Ext(script)); extension == ".sh" || extension == ".bash" {
		return "bash"
	}
	return "python3"
}

// script runs the job's script and returns what that printed, masked.
func (x *execution) script(ctx context.Context) (string, error) {
	run := x.ownersScript
	if x.job.ScriptOnHost {
		run = x.agentsScript
	}
	output, err := run(ctx)
	if err != nil {
		err = fmt.Errorf("the script %s: %w", x.job.Script, err)
	}
	return x.profile.Mask(strings.TrimSpace(output)), err
}

// agentsScript runs a script that the agent chose as any command of its own: on the profile's host, through
// the gate. A shell script is passed as text, so that the gate judges the commands in it.
func (x *execution) agentsScript(ctx context.Context) (string, error) {
	if err := x.start(ctx); err != nil {
		return "", err
	}
	name := string(x.job.Script)
	if inScripts, err := x.book.ScriptPath(x.job); err == nil && x.profile.Config.Terminal.Backend == "local" {
		name = inScripts
	}
	text, err := x.errand.Read(name)
	if err != nil {
		return "", err
	}
	args := struct {
		Command string `json:"command"`
		Timeout int    `json:"timeout"`
	}{"bash -c " + host.Quote(string(text)), int(min(max(x.profile.Config.Cron.ScriptTimeout, 1), 600))}
	if rest, inHome := strings.CutPrefix(name, "~/"); interpreter(name) != "bash" && inHome {
		args.Command = "python3 ~/" + host.Quote(rest)
	} else if interpreter(name) != "bash" {
		args.Command = "python3 " + host.Quote(name)
	}
	encoded, _ := json.Marshal(args) // a string and a number
	outcome, err := x.errand.Call("terminal", string(encoded))
	var result struct{ Output string }
	if _ = json.Unmarshal([]byte(outcome.Result), &result); err == nil && outcome.Failure != "" { // a refusal has no output
		err = errors.New(outcome.Failure + tail(result.Output))
	}
	return result.Output, err
}

// ownersScript runs one from the profile's scripts folder on this machine, as a crontab would.
func (x *execution) ownersScript(ctx context.Context) (_ string, err error) {
	cfg := x.profile.Config
	for _, author := range x.job.Authors {
		if _, err := author.Caller(cfg); err != nil {
			return "", err
		}
	}
	script, err := x.book.ScriptPath(x.job)
	if err != nil {
		return "", err
	}
	entry := audit.Entry{
		Time: time.Now(), User: x.job.ID, Surface: "cron", Host: "local", Tool: "script", Action: script, Verdict: audit.Allowed, Outcome: audit.Started,
	}
	if err := x.profile.Audit.Begin(&entry); err != nil {
		return "", err
	}
	defer func() {
		if entry.Outcome = "ok"; err != nil {
			entry.Outcome = "failed: " + x.profile.Mask(err.Error())
		}
		x.profile.Audit.End(entry)
	}()
	errorsFile, err := os.CreateTemp(x.live.Home.Path("cron"), ".stderr-")
	if err != nil {
		return "", err
	}
	defer os.Remove(errorsFile.Name())
	defer errorsFile.Close()
	here := local.New(cfg.ChildEnv())
	sh, output := shell.New(here, path.Dir(script), nil), shell.NewOutput(cfg.ToolOutput.MaxBytes)
	defer sh.Close()
	limit := cfg.Cron.ScriptTimeout.Duration()
	result, err := sh.Run(ctx, shell.Request{
		// Only the end of its errors is kept, however much it writes.
		Command: fmt.Sprintf("set -o pipefail; { %s %s 2>&1 >&3 3>&- | tail -c 2000 >%s; } 3>&1", interpreter(script), host.Quote(script), host.Quote(errorsFile.Name())),
		Dir:     string(x.job.Workdir), Output: output, Timeout: limit,
	})
	if errors.Is(result.Stopped, shell.ErrTimeout) {
		err = fmt.Errorf("it ran over cron.script_timeout_seconds (%s)", limit)
	} else if err = cmp.Or(err, result.Stopped); err == nil && result.ExitCode != 0 {
		said, _ := io.ReadAll(errorsFile) // it only adds detail
		err = fmt.Errorf("exit code %d%s", result.ExitCode, tail(cmp.Or(shell.Plain(string(said)), output.String())))
	}
	return output.String(), err
}

func tail(output string) string {
	if output = strings.TrimSpace(output); output == "" {
		return ""
	}
	return ": " + strings.ToValidUTF8(output[max(0, len(output)-1000):], "")
}
