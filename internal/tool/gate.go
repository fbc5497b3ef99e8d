package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"hermes/internal/guard/address"
	"hermes/internal/guard/own"
	"hermes/internal/guard/secret"
	"hermes/internal/host"
	"hermes/internal/store/audit"
	"hermes/internal/text/plainjson"
	"hermes/internal/tool/hook"
	"hermes/internal/turn"
)

const maxParallel = 8

// Gate is the only way that a tool runs.
type Gate struct {
	Approver       Approver
	Hooks          *hook.Set
	Own            func() own.Files
	Masker         *secret.Masker
	Audit          *audit.Log
	MaxResultBytes int
	Log            *slog.Logger
}

// Outcome is what came of one call. Its Summary, Result and Failure are masked.
type Outcome struct {
	Call      turn.ToolCall // unwrapped, if it came through tool_call
	Summary   string
	Effects   []Effect // what it did; none if it was stopped before it ran
	Result    string   // JSON, for the model
	Failure   string   // "" on success
	Verdict   audit.Verdict
	Elsewhere bool // it was for a named host
	Halt      bool // the turn must end here
}

// passage is a call on its way through the gate.
type passage struct {
	Outcome
	env      *Env
	prepared Call
	entry    audit.Entry
	value    any
	err      error
	ran      bool
	took     time.Duration
	done     chan struct{}
}

// Run takes calls through the gate and hands each outcome to commit, in call order. Calls that
// only read run side by side; any other starts only once all before it are committed. Every call
// gets an outcome, also after ctx ends, so the only errors are commit's and the audit's.
func (g *Gate) Run(ctx context.Context, env *Env, tools Set, calls []turn.ToolCall, emit turn.Emit, commit func(Outcome) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	env.gate, env.tools, env.emit, env.Hidden = g, tools, emit, env.hides
	var running []*passage
	drain := func() error {
		for _, p := range running {
			<-p.done
			g.finish(p)
			g.review(ctx, p)
			g.Audit.End(p.entry)
			if err := commit(p.Outcome); err != nil {
				return err
			}
			if p.Halt {
				cancel()
			}
			ended := p.event()
			ended.Changes = g.changes(p)
			emit(turn.Event{Kind: turn.EventToolEnd, Tool: ended})
		}
		running = running[:0]
		return nil
	}
	for _, call := range calls {
		p := g.prepare(ctx, env, tools, call)
		alone := slices.ContainsFunc(p.prepared.Effects, func(e Effect) bool { return e.Kind != Read && e.Kind != Fetch })
		if alone || len(running) == maxParallel {
			if err := drain(); err != nil {
				return err
			}
		}
		emit(turn.Event{Kind: turn.EventToolStart, Tool: p.event()})
		if p.err == nil {
			p.rule(g.admit(ctx, p))
		}
		// What changes anything is on record before it starts, in case we never see it end.
		if alone && p.err == nil {
			p.env.running = p.event()
			if err := g.Audit.Begin(&p.entry); err != nil {
				return err
			}
			if env.Checkpoint != nil {
				env.Checkpoint(ctx, p.env, p.prepared.Effects)
			}
		}
		running = append(running, p)
		if !alone && len(calls) > 1 && p.err == nil {
			go p.run(ctx)
			continue
		}
		p.run(ctx)
		if err := drain(); err != nil {
			return err
		}
	}
	return drain()
}

// Skipped is a cause for ending Run's context that the calls which did not run report as theirs.
type Skipped struct{ Err error }

func (s Skipped) Error() string { return s.Err.Error() }

func skipped(ctx context.Context) error {
	if cause, ok := errors.AsType[Skipped](context.Cause(ctx)); ok {
		return cause
	}
	return errors.New("not run: the turn was interrupted first")
}

func (g *Gate) prepare(ctx context.Context, env *Env, tools Set, call turn.ToolCall) *passage {
	p := &passage{Outcome: Outcome{Call: unwrap(call)}, done: make(chan struct{})}
	if ctx.Err() != nil {
		p.err = skipped(ctx)
	} else {
		p.contain(func() { p.prepared, p.err = tools.prepare(ctx, env, p.Call) })
	}
	p.env = cmp.Or(p.prepared.env, env)
	p.Elsewhere = p.env != env
	p.Call.Name, p.Summary = g.Masker.Mask(p.Call.Name), g.Masker.Mask(p.prepared.Summary)
	p.entry = audit.Entry{
		Time: time.Now(), User: env.Caller.ID, Surface: env.Caller.Surface, Session: env.Session, Host: p.env.Shell.Host().Name(),
		Tool: p.Call.Name, Action: p.Summary, Verdict: audit.Invalid, Outcome: audit.Started,
	}
	if p.err != nil {
		p.entry.Action = g.Masker.MaskJSON(p.Call.Arguments)
	}
	return p
}

func (p *passage) rule(ruling Ruling) {
	p.err = ruling.Refusal
	p.entry.Verdict, p.entry.Rule, p.entry.DecidedBy = ruling.Verdict, ruling.Rule, ruling.By
}

func (p *passage) run(ctx context.Context) {
	defer close(p.done)
	if p.err == nil && ctx.Err() != nil {
		p.err = skipped(ctx)
	}
	if p.err != nil {
		return
	}
	start := time.Now()
	p.Effects, p.ran = p.prepared.Effects, true
	p.contain(func() { p.value, p.err = p.prepared.Run(ctx) })
	p.took = time.Since(start)
	if errors.Is(p.err, context.Canceled) {
		p.err = errors.New("interrupted while it ran; the outcome is unknown")
	}
}

// contain turns a tool's panic into its error.
func (p *passage) contain(step func()) {
	defer func() {
		if cause := recover(); cause != nil {
			p.err = fmt.Errorf("the tool crashed, which is a bug in hermes; the outcome is unknown: %v", cause)
		}
	}()
	step()
}

type errorResult struct {
	Error string `json:"error"`
}

// finish turns what a call returned into what may leave the gate.
func (g *Gate) finish(p *passage) {
	if p.err != nil {
		p.Failure = p.err.Error()
		p.value = errorResult{p.Failure}
	} else if failer, ok := p.value.(Failer); ok {
		p.Failure = failer.Failure()
	}
	p.Result = bound(g.Masker.MaskJSON(string(plainjson.Encode(p.value))), g.MaxResultBytes)
	p.Failure = g.Masker.Mask(p.Failure)
	if limit, ok := errors.AsType[Blocked](p.err); ok {
		p.entry.Verdict, p.entry.Rule = audit.Blocked, limit.Rule
	} else if errors.Is(p.err, host.ErrPathLimit) {
		p.entry.Verdict, p.entry.Rule = audit.Blocked, "allowed_paths"
	} else if errors.Is(p.err, address.ErrRefused) {
		p.entry.Verdict, p.entry.Rule = audit.Blocked, "address"
	}
	p.Verdict, p.Halt = p.entry.Verdict, errors.Is(p.err, ErrUnanswered)

	// Arguments and output stay out of the log: they are in the session.
	status := "ok"
	if p.err != nil && p.Effects == nil {
		status = "not run"
	} else if p.Failure != "" {
		status = "failed"
	}
	p.entry.Outcome = strings.TrimSuffix(status+": "+strings.TrimPrefix(p.Failure, status+": "), ": ")
	g.Log.Info("TOOL_CALL", "session", p.env.Session, "logger", "tools", "tool", p.Call.Name, "call", p.Call.ID,
		"verdict", p.Verdict, "status", status, "ms", p.took.Milliseconds(), "bytes", len(p.Result))
}

// bound keeps both ends of a result that is over the limit.
func bound(result string, limit int) string {
	if len(result) <= limit {
		return result
	}
	return string(plainjson.Encode(struct {
		Truncated string `json:"truncated"`
		Start     string `json:"start"`
		End       string `json:"end"`
	}{
		fmt.Sprintf("the result has %d bytes, over the limit of %d: ask for less at a time", len(result), limit),
		strings.ToValidUTF8(result[:limit/8], ""),
		strings.ToValidUTF8(result[len(result)-limit/8:], ""),
	}))
}

func (p *passage) event() *turn.ToolEvent {
	var host string
	if p.Elsewhere {
		host = p.entry.Host
	}
	return &turn.ToolEvent{
		Host:   host,
		CallID: p.Call.ID, Name: p.Call.Name, Summary: p.Summary, Arguments: p.Call.Arguments,
		Result: p.Result, Failure: p.Failure, Millis: p.took.Milliseconds(),
	}
}
