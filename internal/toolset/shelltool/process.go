package shelltool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermes/internal/guard/secret"
	"hermes/internal/host/shell"
	"hermes/internal/tool"
)

const (
	previewBytes    = 2000
	defaultLogLines = 200
	inputTimeout    = 10 * time.Second
)

type processArgs struct {
	Action    string `json:"action" jsonschema:"list, poll, log, wait, kill, write, submit or close"`
	SessionID string `json:"session_id,omitempty" jsonschema:"from terminal; needed for all but list"`
	Data      string `json:"data,omitempty" jsonschema:"for write and submit"`
	Timeout   int    `json:"timeout,omitempty" jsonschema:"seconds, for wait"`
	Offset    *int   `json:"offset,omitempty" jsonschema:"lines to skip, for log; without it, the last lines"`
	Limit     int    `json:"limit,omitempty" jsonschema:"lines, for log; default 200"`
}

type processResult struct {
	SessionID     string `json:"session_id"`
	Status        string `json:"status"`
	Command       string `json:"command,omitempty"`
	Cwd           string `json:"cwd,omitempty"`
	PID           int    `json:"pid,omitempty"`
	UptimeSeconds int    `json:"uptime_seconds,omitempty"`
	ExitCode      *int   `json:"exit_code,omitempty"`
	Output        string `json:"output,omitempty"`
	OutputPreview string `json:"output_preview,omitempty"`
	TotalLines    int    `json:"total_lines,omitempty"`
	Showing       string `json:"showing,omitempty"`
	Truncated     bool   `json:"truncated,omitempty"`
	BytesWritten  int    `json:"bytes_written,omitempty"`
	Error         string `json:"error,omitempty"`
	Hint          string `json:"hint,omitempty"`

	cause string // of the exit code, when the host knows it
}

func (r processResult) explained(sh *shell.Shell) processResult {
	r.cause, r.Hint = explain(sh, r.Output+r.OutputPreview)
	return r
}

// Failure implements tool.Failer.
func (r processResult) Failure() string {
	if r.Status == "exited" && r.ExitCode != nil && *r.ExitCode != 0 {
		return exitFailure(*r.ExitCode, r.cause)
	}
	return r.Error
}

type listResult struct {
	Processes []processResult `json:"processes"`
}

func (t toolset) process(_ context.Context, env *tool.Env, args processArgs) (tool.Call, error) {
	call := tool.Call{Summary: strings.TrimSpace(args.Action + " " + args.SessionID)}
	if args.Action == "list" {
		call.Run = func(context.Context) (any, error) { return list(env.Shell), nil }
		return call, nil
	}
	job, missing := findJob(env.Shell, args.SessionID)
	change := []tool.Effect{{Kind: tool.Change, Target: call.Summary}}
	switch args.Action {
	case "poll":
		call.Run = func(context.Context) (any, error) { return describe(job, previewBytes).explained(env.Shell), nil }
	case "log":
		if args.Limit < 0 || args.Offset != nil && *args.Offset < 0 {
			return tool.Call{}, errors.New("offset and limit cannot be negative")
		}
		call.Run = func(context.Context) (any, error) { return t.log(job, args).explained(env.Shell), nil }
	case "wait":
		timeout, err := t.timeLimit(args.Timeout)
		if err != nil {
			return tool.Call{}, err
		}
		call.Effects = change
		call.Run = func(ctx context.Context) (any, error) { return wait(ctx, job, timeout).explained(env.Shell), nil }
	case "kill":
		call.Effects = change
		call.Run = func(context.Context) (any, error) { return kill(job) }
	case "close":
		call.Effects = change
		call.Run = func(context.Context) (any, error) {
			if job.Exited() {
				return status(job), nil
			}
			return processResult{SessionID: job.ID, Status: "ok"}, job.CloseInput()
		}
	case "write", "submit":
		if missing != nil {
			return tool.Call{}, missing
		}
		data := args.Data
		if args.Action == "submit" {
			data += "\n"
		}
		earlier := t.sent.pieces(job)
		call.Summary += ": " + args.Data
		call.Effects = []tool.Effect{{Kind: tool.Execute, Target: data, Dir: job.Dir, Input: &tool.Input{Program: job.Command, Earlier: earlier}}}
		call.Run = func(ctx context.Context) (any, error) {
			ctx, cancel := context.WithTimeout(ctx, inputTimeout)
			defer cancel()
			t.sent.add(job, data)
			return processResult{SessionID: job.ID, Status: "ok", BytesWritten: len(data)}, job.Send(ctx, data)
		}
	default:
		return tool.Call{}, fmt.Errorf("unknown action %q; use list, poll, log, wait, kill, write, submit or close", args.Action)
	}
	return call, missing
}

func findJob(sh *shell.Shell, id string) (*shell.Job, error) {
	jobs := sh.Jobs()
	if i := slices.IndexFunc(jobs, func(job *shell.Job) bool { return job.ID == id }); i >= 0 {
		return jobs[i], nil
	}
	return nil, fmt.Errorf("no background process has the session_id %q; the list action shows them", id)
}

func status(job *shell.Job) processResult {
	result := processResult{SessionID: job.ID, Status: "running"}
	if !job.Exited() {
		result.UptimeSeconds = int(time.Since(job.Started).Seconds())
	} else if code, err := job.Wait(); err != nil {
		result.Status, result.Error = "lost", "the outcome is unknown: "+err.Error()
	} else {
		result.Status, result.ExitCode = "exited", &code
	}
	return result
}

func describe(job *shell.Job, preview int) processResult {
	result := status(job)
	result.Command, result.Cwd, result.PID = fmt.Sprintf("%.200s", job.Command), job.Dir, job.PID
	result.OutputPreview, result.Truncated = marked(job.Tail(preview))
	return result
}

// marked shows where the start of a process's output was dropped.
func marked(text string, dropped bool) (string, bool) {
	if dropped {
		text = secret.CutStart + text
	}
	return text, dropped
}

func list(sh *shell.Shell) listResult {
	result := listResult{Processes: []processResult{}}
	for _, job := range sh.Jobs() {
		result.Processes = append(result.Processes, describe(job, previewBytes/10))
	}
	return result
}

func (t toolset) log(job *shell.Job, args processArgs) processResult {
	result := status(job)
	text, dropped := marked(job.Log())
	lines := slices.Collect(strings.Lines(text))
	count := min(cmp.Or(args.Limit, defaultLogLines), len(lines))
	first := len(lines) - count
	if args.Offset != nil {
		first = min(*args.Offset, len(lines))
	}
	shown := lines[first:min(first+count, len(lines))]
	output := shell.NewOutput(t.maxBytes)
	_, _ = output.Write([]byte(strings.Join(shown, "")))
	result.Output, result.TotalLines, result.Truncated = output.String(), len(lines), dropped
	result.Showing = fmt.Sprintf("%d lines from offset %d", len(shown), first)
	return result
}

func wait(ctx context.Context, job *shell.Job, timeout time.Duration) processResult {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	select {
	case <-job.Done():
	case <-limited.Done():
	}
	result := status(job)
	if result.Status == "running" {
		result.Status = "timeout"
		if ctx.Err() != nil {
			result.Status = "interrupted"
		}
	}
	result.Output, result.Truncated = marked(job.Tail(previewBytes))
	return result
}

func kill(job *shell.Job) (processResult, error) {
	exited := job.Exited()
	job.Kill() // also what an exited process left behind
	result := status(job)
	switch {
	case exited:
		result.Status = "already_exited"
	case result.Status == "running":
		return result, fmt.Errorf("process %d did not end; it may belong to another user, or be stuck on a device", job.PID)
	default:
		result.Status = "killed"
	}
	return result, nil
}
