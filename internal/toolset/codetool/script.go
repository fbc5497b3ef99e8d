package codetool

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"hermes/internal/host"
	"hermes/internal/host/shell"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

const (
	maxStdout = 50_000
	maxStderr = 10_000
	// killAfter leaves the runner its five seconds between TERM and KILL.
	killAfter = 8 * time.Second
)

var errTimeout = errors.New("timed out")

type result struct {
	Status    string  `json:"status"`
	Output    string  `json:"output"`
	Error     string  `json:"error,omitempty"`
	Hint      string  `json:"hint,omitempty"`
	ToolCalls int     `json:"tool_calls_made"`
	Seconds   float64 `json:"duration_seconds"`
}

// Failure implements tool.Failer.
func (r result) Failure() string { return r.Error }

// script is one run.
type script struct {
	executor
	job     job
	on      host.Host
	process host.Process
	calls   int
}

func (s *script) run(ctx context.Context, outer *tool.Env) (any, error) {
	began := time.Now()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	timer := time.AfterFunc(s.Timeout.Duration(), func() { stop(errTimeout) })
	defer timer.Stop()
	env := *outer
	if env.Asker != nil {
		env.Asker = &pausing{env.Asker, timer, began.Add(s.Timeout.Duration())}
	}

	stdout, stderr, complaints := shell.NewOutput(maxStdout), shell.NewOutput(maxStderr), make(chan string, 1)
	go func() {
		said := shell.NewOutput(1000)
		_, _ = io.Copy(said, s.process.Stderr())
		complaints <- strings.TrimSpace(said.String())
	}()
	// The room for one lets the end be read while the last call is being served.
	requests, ended := make(chan []byte, 1), make(chan struct{})
	var code int
	var lost error
	go func() {
		defer close(ended)
		defer close(requests)
		code, lost = readFrames(s.process.Stdout(), stdout, stderr, func(request []byte) { requests <- request })
	}()
	go s.enforce(ctx, ended)

	s.send(s.job)
	for request := range requests {
		if ctx.Err() == nil {
			if err := s.serve(ctx, &env, request); err != nil {
				stop(err)
			}
		}
	}
	cause := context.Cause(ctx)
	if !errors.Is(lost, io.EOF) {
		_ = s.process.Kill()
	}
	exit, waitErr := s.process.Wait()

	r := result{Status: "error", Output: stdout.String(), ToolCalls: s.calls, Seconds: math.Round(time.Since(began).Seconds()*100) / 100}
	switch {
	case errors.Is(cause, errTimeout):
		r.Status, r.Error = "timeout", fmt.Sprintf("timed out after %g s (code_execution.timeout) and was stopped", s.Timeout.Duration().Seconds())
	case errors.Is(cause, context.Canceled), errors.Is(cause, context.DeadlineExceeded):
		r.Status, r.Error = "interrupted", "interrupted before it finished"
	case cause != nil:
		return nil, fmt.Errorf("the script was stopped at its call %d: %w", s.calls, cause)
	case lost == nil && code == 0:
		r.Status = "success"
		return r, nil
	case lost == nil:
		r.Error = fmt.Sprintf("exit code %d", code)
	case waitErr != nil:
		r.Error = "the outcome is unknown: " + waitErr.Error()
	case !errors.Is(lost, io.EOF):
		r.Error = "the script was stopped: " + lost.Error()
	case exit == exitNoPython:
		return nil, fmt.Errorf("host %s has no Python on its PATH; install python3 (3.6 or later) there, or use the terminal tool", s.on.Name())
	default:
		r.Error = fmt.Sprintf("Python ended with code %d before the script did. %s", exit, <-complaints)
	}
	if said := stderr.String(); said != "" {
		r.Output += "\n--- stderr ---\n" + said
		if limited, ok := s.on.(host.Explainer); ok {
			_, r.Hint = limited.Explain(said)
		}
	}
	return r, nil
}

// enforce has the runner stop the script when ctx ends, and kills both if that does not work.
func (s *script) enforce(ctx context.Context, ended <-chan struct{}) {
	<-ctx.Done()
	go s.process.Stdin().Close()
	select {
	case <-ended:
	case <-time.After(killAfter):
		_ = s.process.Kill()
		s.process.Close()
	}
}

// send ignores a failure, which the end of the runner's output reports.
func (s *script) send(value any) { _ = json.NewEncoder(s.process.Stdin()).Encode(value) }

// serve answers one call. An error ends the script.
func (s *script) serve(ctx context.Context, env *tool.Env, line []byte) error {
	var request struct {
		ID        int             `json:"id"`
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	}
	if err := json.Unmarshal(line, &request); err != nil {
		return fmt.Errorf("the call is malformed: %w", err)
	}
	reply := struct {
		ID     int `json:"id"`
		Result any `json:"result"`
	}{ID: request.ID}
	if why := s.refusal(request.Name, request.Arguments); why != "" {
		reply.Result = map[string]string{"error": why}
	} else {
		s.calls++
		outcome, err := env.Invoke(ctx, turn.ToolCall{ID: "script_" + rand.Text(), Name: request.Name, Arguments: string(request.Arguments)})
		if err != nil {
			return err
		}
		reply.Result = json.RawMessage(outcome.Result)
	}
	if ctx.Err() == nil {
		s.send(reply)
	}
	return nil
}

// refusal checks what the module cannot be trusted to.
func (s *script) refusal(name string, arguments json.RawMessage) string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(arguments, &fields) // the gate reports what is malformed
	asks := func(field string) bool { return !slices.Contains([]string{"", "null", "false"}, string(fields[field])) }
	switch {
	case !slices.Contains(strings.Fields(functions), name):
		return fmt.Sprintf("scripts cannot call %q", name)
	case asks("background") || asks("pty"):
		return "scripts run commands only in the foreground, without background or pty"
	case s.calls >= s.MaxToolCalls:
		return fmt.Sprintf("the script has used its %d tool calls (code_execution.max_tool_calls)", s.MaxToolCalls)
	}
	return ""
}
