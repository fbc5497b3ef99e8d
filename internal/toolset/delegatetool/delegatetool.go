// Package delegatetool is delegate_task, which runs sub-agents.
package delegatetool

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/guard/quote"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

//go:embed delegate_task.md
var description string

// Task is what one sub-agent is to do.
type Task struct {
	Goal     string   `json:"goal,omitempty"`
	Context  string   `json:"context,omitempty"`
	Toolsets []string `json:"toolsets,omitempty" jsonschema:"to give it fewer than you have"`
	Role     string   `json:"role,omitempty" jsonschema:"leaf (default), or orchestrator to let it delegate too"`
}

type args struct {
	Task
	MaxIterations int    `json:"max_iterations,omitempty"`
	Tasks         []Task `json:"tasks,omitempty"`
}

// Child is a sub-agent to run.
type Child struct {
	Task
	MaxTurns int
	Asker    turn.Asker
	Emit     turn.Emit
}

// Run runs a sub-agent of the turn that ctx belongs to, and returns its last reply.
type Run func(ctx context.Context, env *tool.Env, child Child) (summary string, err error)

type report struct {
	Index    int     `json:"task_index"`
	Status   string  `json:"status"`
	Summary  string  `json:"summary,omitempty"`
	Error    string  `json:"error,omitempty"`
	Calls    int     `json:"tool_calls"`
	Failures int     `json:"failed_calls,omitempty"`
	Seconds  float64 `json:"duration_seconds"`
	Session  string  `json:"session_id,omitempty"`
}

type result struct {
	Results []report `json:"results"`
	Seconds float64  `json:"total_duration_seconds"`
}

// Failure implements tool.Failer.
func (r result) Failure() string {
	for _, report := range r.Results {
		if report.Error != "" {
			return fmt.Sprintf("sub-agent %d: %s", report.Index+1, report.Error)
		}
	}
	return ""
}

// New returns the tool.
func New(settings config.Delegation, run Run) tool.Tool {
	t := tool.New("delegation", "delegate_task", description, func(_ context.Context, env *tool.Env, args args) (tool.Call, error) {
		tasks := args.Tasks
		if len(tasks) == 0 {
			tasks = []Task{args.Task}
		} else if args.Goal != "" {
			return tool.Call{}, errors.New("give a goal or tasks, not both")
		}
		if len(tasks) > settings.MaxConcurrentChildren {
			return tool.Call{}, fmt.Errorf("at most %d tasks run at once (delegation.max_concurrent_children), so none ran; send them in several calls", settings.MaxConcurrentChildren)
		}
		var goals []string
		for i, task := range tasks {
			if strings.TrimSpace(task.Goal) == "" {
				return tool.Call{}, errors.New("each task needs a goal")
			}
			if goals = append(goals, quote.OneLine(task.Goal, 200)); task.Toolsets == nil {
				tasks[i].Toolsets = args.Toolsets
			}
			tasks[i].Context, tasks[i].Role = cmp.Or(task.Context, args.Context), cmp.Or(task.Role, args.Role)
		}
		maxTurns := min(cmp.Or(max(args.MaxIterations, 0), math.MaxInt), settings.MaxIterations)
		return tool.Call{Summary: strings.Join(goals, " | "), Effects: []tool.Effect{{Kind: tool.Change}}, Run: func(ctx context.Context) (any, error) {
			b := &batch{env: env, run: run, maxTurns: maxTurns, asking: make(chan struct{}, 1)}
			return b.work(ctx, tasks), nil
		}}, nil
	})
	t.OnDemand = true
	return t
}

// batch is the sub-agents of one call. They take turns at their parent's surface.
type batch struct {
	env      *tool.Env
	run      Run
	maxTurns int
	showing  sync.Mutex
	asking   chan struct{}
}

func seconds(since time.Time) float64 { return math.Round(time.Since(since).Seconds()*100) / 100 }

func (b *batch) work(ctx context.Context, tasks []Task) result {
	start, reports := time.Now(), make([]report, len(tasks))
	var all sync.WaitGroup
	for i, task := range tasks {
		all.Go(func() { reports[i] = b.one(ctx, i, task) })
	}
	all.Wait()
	return result{reports, seconds(start)}
}

func (b *batch) one(ctx context.Context, index int, task Task) report {
	start, r := time.Now(), report{Index: index, Status: "completed"}
	show := func(text string) {
		b.showing.Lock()
		defer b.showing.Unlock()
		b.env.Progress(fmt.Sprintf("[%d] %s", index+1, quote.OneLine(text, 200)))
	}
	child := Child{Task: task, MaxTurns: b.maxTurns, Emit: func(event turn.Event) {
		switch {
		case event.Kind == turn.EventStart:
			r.Session = event.Session
		case event.Kind == turn.EventToolStart:
			r.Calls++
			show(event.Tool.Name + " " + event.Tool.Summary)
		case event.Kind == turn.EventToolEnd && event.Tool.Failure != "":
			r.Failures++
			show(event.Tool.Name + " failed: " + event.Tool.Failure)
		case event.Kind == turn.EventNotice || event.Kind == turn.EventToolOutput:
			show(event.Text)
		}
	}}
	if b.env.Asker != nil {
		child.Asker = inTurn{b.env.Asker, b.asking}
	}
	summary, err := b.run(ctx, b.env, child)
	switch r.Summary, r.Seconds = summary, seconds(start); {
	case err == nil:
	case ctx.Err() != nil:
		r.Status, r.Error = "interrupted", "it was stopped with its parent; what it did so far stays done"
	case errors.Is(err, agent.ErrUnfinished):
		r.Status, r.Error = "unfinished", err.Error()
	default:
		r.Status, r.Error = "failed", err.Error()
	}
	show(r.Status)
	return r
}

// inTurn puts one question at a time to the parent's user.
type inTurn struct {
	turn.Asker
	asking chan struct{}
}

func (a inTurn) Approve(ctx context.Context, request turn.Approval) (turn.Answer, error) {
	select {
	case a.asking <- struct{}{}:
		defer func() { <-a.asking }()
	case <-ctx.Done():
		return turn.Answer{}, ctx.Err()
	}
	request.Reason += " (for a sub-agent)"
	return a.Asker.Approve(ctx, request)
}
