// Package shelltool is the terminal toolset: commands, and the processes that they start.
package shelltool

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/shell"
	"hermes/internal/tool"
)

var (
	//go:embed terminal.md
	terminalDescription string
	//go:embed process.md
	processDescription string
)

// maxTimeout bounds one call, unless terminal.timeout is longer.
const maxTimeout = 600 * time.Second

// Exit codes for a command that was stopped.
const (
	exitTimeout     = 124 // as timeout(1)
	exitInterrupted = 130
	exitKilled      = 137
	exitUnknown     = -1
)

type toolset struct {
	timeout  time.Duration
	maxBytes int
	sent     *sentInput
	sudo     *sudo
}

// Tools returns terminal and process.
func Tools(settings config.Settings, sudoPassword string) []tool.Tool {
	t := toolset{timeout: settings.Terminal.Timeout.Duration(), maxBytes: settings.ToolOutput.MaxBytes, sent: &sentInput{}, sudo: &sudo{configured: sudoPassword}}
	process := tool.New("terminal", "process", processDescription, t.process)
	process.OnDemand = true
	return []tool.Tool{tool.New("terminal", "terminal", terminalDescription, t.terminal), process}
}

type terminalArgs struct {
	Command    string `json:"command"`
	Background bool   `json:"background,omitempty"`
	Timeout    int    `json:"timeout,omitempty" jsonschema:"seconds"`
	Workdir    string `json:"workdir,omitempty" jsonschema:"for this command only"`
	PTY        bool   `json:"pty,omitempty" jsonschema:"for programs that need a terminal"`
}

type terminalResult struct {
	Output    string `json:"output"`
	ExitCode  int    `json:"exit_code"`
	Error     string `json:"error,omitempty"`
	Hint      string `json:"hint,omitempty"`
	SessionID string `json:"session_id,omitempty"`
	PID       int    `json:"pid,omitempty"`

	cause string // of the exit code, when the host knows it
}

// Failure implements tool.Failer.
func (r terminalResult) Failure() string {
	if r.Error == "" && r.ExitCode != 0 {
		return exitFailure(r.ExitCode, r.cause)
	}
	return r.Error
}

func exitFailure(code int, cause string) string {
	if cause != "" {
		return fmt.Sprintf("exit code %d (%s)", code, cause)
	}
	return fmt.Sprintf("exit code %d", code)
}

// explain asks the host whether its limits are behind something in output.
func explain(sh *shell.Shell, output string) (cause, hint string) {
	if limited, ok := sh.Host().(host.Explainer); ok {
		return limited.Explain(output)
	}
	return "", ""
}

func (t toolset) terminal(ctx context.Context, env *tool.Env, args terminalArgs) (tool.Call, error) {
	if strings.TrimSpace(args.Command) == "" {
		return tool.Call{}, errors.New("the command is empty")
	}
	request := shell.Request{Command: args.Command, PTY: args.PTY}
	if args.Workdir != "" {
		facts, err := env.Shell.Host().Facts(ctx)
		if err != nil {
			return tool.Call{}, err
		}
		request.Dir = host.Abs(facts, env.Shell.Dir(), args.Workdir)
	}
	if !args.Background {
		var err error
		if request.Timeout, err = t.timeLimit(args.Timeout); err != nil {
			return tool.Call{}, err
		}
	}
	dir := cmp.Or(request.Dir, env.Shell.Dir())
	return tool.Call{
		Summary: args.Command,
		Effects: []tool.Effect{{Kind: tool.Execute, Target: args.Command, Dir: dir}},
		Run: func(ctx context.Context) (any, error) {
			if now := cmp.Or(request.Dir, env.Shell.Dir()); now != dir {
				return nil, fmt.Errorf("nothing ran: the shell moved from %s to %s after this call was checked; send it again", dir, now)
			}
			if args.Background {
				return start(ctx, env.Shell, request)
			}
			return t.run(ctx, env, request)
		},
	}, nil
}

func (t toolset) timeLimit(seconds int) (time.Duration, error) {
	switch most := int(max(maxTimeout, t.timeout).Seconds()); {
	case seconds == 0:
		return t.timeout, nil
	case seconds < 0 || seconds > most:
		return 0, fmt.Errorf("timeout takes 1 to %d seconds; run longer jobs with background, and wait for them in steps", most)
	}
	return time.Duration(seconds) * time.Second, nil
}

func start(ctx context.Context, sh *shell.Shell, request shell.Request) (any, error) {
	job, err := sh.Start(ctx, request)
	if err != nil {
		return nil, err
	}
	return terminalResult{Output: "Started in the background; the process tool shows how it goes.", SessionID: job.ID, PID: job.PID}, nil
}

func (t toolset) run(ctx context.Context, env *tool.Env, request shell.Request) (any, error) {
	if !request.PTY {
		var err error
		if request.Prelude, err = t.sudo.prelude(ctx, env, request.Command); err != nil {
			return nil, err
		}
	}
	sh, output := env.Shell, shell.NewOutput(t.maxBytes)
	request.Output = io.MultiWriter(output, env.Watch(shell.Plain))
	ran, err := sh.Run(ctx, request)
	if err != nil {
		return nil, err
	}
	result := terminalResult{Output: output.String(), ExitCode: ran.ExitCode}
	if request.PTY {
		result.Output = strings.ReplaceAll(result.Output, "\r\n", "\n")
	}
	switch {
	case errors.Is(ran.Stopped, shell.ErrTimeout):
		result.ExitCode, result.Error = exitTimeout, fmt.Sprintf("timed out after %g s and was stopped", request.Timeout.Seconds())
		result.Hint = "Give it a longer timeout, or use background."
	case errors.Is(ran.Stopped, shell.ErrFlood):
		result.ExitCode, result.Error = exitKilled, fmt.Sprintf("printed over %d MiB and was stopped", shell.DefaultFloodLimit>>20)
		result.Hint = "Filter its output, or redirect it to a file."
	case ran.Stopped != nil && ctx.Err() != nil:
		result.ExitCode, result.Error = exitInterrupted, "interrupted before it finished"
	case ran.Stopped != nil:
		result.ExitCode, result.Error = exitUnknown, ran.Stopped.Error()
	case ran.DirGone:
		result.Hint = "The working directory was deleted; the shell is now in " + sh.Dir()
	default:
		result.cause, result.Hint = explain(sh, result.Output)
		result.Hint = cmp.Or(result.Hint, sudoHint(result.Output))
	}
	return result, nil
}
