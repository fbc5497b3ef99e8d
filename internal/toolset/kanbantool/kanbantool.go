// Package kanbantool is the kanban_* tools: for a worker on its task, and for a session whose toolsets name kanban.
package kanbantool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"hermes/internal/config"
	"hermes/internal/store/kanban"
	"hermes/internal/tool"
)

// Toolset is on only where it is named.
const Toolset = "kanban"

type toolset struct {
	cfg   *config.Config
	mask  func(string) string // other profiles read the board
	lease *kanban.Lease
	ended func()
}

// Tools returns those for managing the current board.
func Tools(cfg *config.Config, mask func(string) string) []tool.Tool {
	s := toolset{cfg: cfg, mask: mask}
	return append(s.common(), s.create(), s.link(),
		define(s, "list", "List tasks on the board, most urgent first.", s.list),
		define(s, "unblock", "Let a blocked, scheduled or triage task run.", func(d kanban.Desk, args taskArgs) (any, error) {
			return nil, d.Unblock(args.ID, "")
		}))
}

// ForWorker returns the tools of one who holds a lease. Ended is called once it has completed or blocked its task.
func ForWorker(cfg *config.Config, mask func(string) string, lease *kanban.Lease, ended func()) []tool.Tool {
	s := toolset{cfg, mask, lease, ended}
	planning := []tool.Tool{s.create(), s.link()}
	for _, name := range cfg.Agent.DisabledToolsets { // one by one, since most name none of these
		if left, _, err := tool.Select(planning, tool.Selection{Enabled: []string{Toolset}, Disabled: []string{name}, Custom: cfg.CustomToolsets}); err == nil {
			planning = left
		}
	}
	return append(append(s.common(), planning...),
		define(s, "heartbeat", "Record a note on your progress, for people who follow the task. The task stays yours without it.",
			func(_ kanban.Desk, args struct {
				Note string `json:"note,omitempty"`
			}) (any, error) {
				return nil, lease.Renew(mask(args.Note))
			}))
}

func (s toolset) common() []tool.Tool {
	complete := define(s, "complete", "Finish a task that is really done and checked. The summary is all that later tasks and people get, so put the findings in it.", s.complete)
	block := define(s, "block", "Stop a task that cannot go on without a person. Say what you need, and what is done so far.", s.block)
	complete.OnDemand, block.OnDemand = s.lease == nil, s.lease == nil
	return []tool.Tool{complete, block,
		define(s, "show", "Show a task with its parents' results, its attempts and its comments.", func(d kanban.Desk, args taskArgs) (any, error) {
			return d.Show(s.task(args.ID))
		}),
		define(s, "comment", "Add a remark to a task. Its next worker reads it.", func(d kanban.Desk, args struct {
			taskArgs
			Body string `json:"body"`
		}) (any, error) {
			return nil, d.Comment(s.task(args.ID), s.mask(args.Body))
		}),
	}
}

func define[A any](s toolset, name, description string, run func(kanban.Desk, A) (any, error)) tool.Tool {
	t := tool.New(Toolset, "kanban_"+name, description, func(_ context.Context, env *tool.Env, args A) (tool.Call, error) {
		summary, _ := json.Marshal(args) // it came from JSON
		return tool.Call{Summary: fmt.Sprintf("%.200s", s.mask(string(summary))), Effects: []tool.Effect{{Kind: tool.Change}}, Run: func(context.Context) (any, error) {
			desk, leave, err := s.desk(env)
			if err != nil {
				return nil, err
			}
			result, err := run(desk, args)
			if result == nil {
				result = json.RawMessage(`{"ok":true}`)
			}
			return result, errors.Join(err, leave())
		}}, nil
	})
	t.OnDemand = true
	return t
}

func (s toolset) desk(env *tool.Env) (_ kanban.Desk, leave func() error, _ error) {
	if s.lease != nil {
		return s.lease.As(env.Author(), s.cfg.Inherited), func() error { return nil }, nil
	}
	board, err := kanban.Boards{Root: s.cfg.Home.Root}.Open("")
	if err != nil {
		return kanban.Desk{}, nil, err
	}
	return board.As(kanban.Author{Profile: s.cfg.Home.Profile, Author: env.Author()}, s.cfg.Inherited), board.Close, nil
}

type taskArgs struct {
	ID string `json:"task_id,omitempty" jsonschema:"a worker's own by default"`
}

func (s toolset) task(id string) string {
	if id == "" && s.lease != nil {
		return s.lease.Task.ID
	}
	return id
}

// end keeps a worker from ending any task but its own, after which it has nothing left to do.
func (s toolset) end(id string, change func(id string) error) error {
	if id = s.task(id); s.lease == nil {
		return change(id)
	} else if id != s.lease.Task.ID {
		return fmt.Errorf("a worker ends only its own task, which is %s", s.lease.Task.ID)
	}
	err := change(id)
	if err == nil {
		s.ended()
	}
	return err
}

type completeArgs struct {
	taskArgs
	Summary  string         `json:"summary,omitempty"`
	Result   string         `json:"result,omitempty" jsonschema:"the full outcome, if it is longer than a summary"`
	Metadata map[string]any `json:"metadata,omitempty" jsonschema:"facts for later tasks, such as changed files"`
}

func (s toolset) complete(d kanban.Desk, args completeArgs) (any, error) {
	if strings.TrimSpace(args.Summary+args.Result) == "" {
		return nil, errors.New("give a summary of what was done")
	}
	handover := kanban.Handover{Summary: s.mask(args.Summary), Result: s.mask(args.Result)}
	if args.Metadata != nil {
		data, _ := json.Marshal(args.Metadata) // it came from JSON
		handover.Metadata = json.RawMessage(s.mask(string(data)))
	}
	return nil, s.end(args.ID, func(id string) error { return d.Complete(id, handover) })
}

type blockArgs struct {
	taskArgs
	Reason string `json:"reason"`
	Kind   string `json:"kind,omitempty" jsonschema:"dependency: run it again by itself, once the tasks that you have linked as its parents are done"`
}

func (s toolset) block(d kanban.Desk, args blockArgs) (any, error) {
	return nil, s.end(args.ID, func(id string) error {
		if args.Kind == "dependency" {
			return d.Wait(id, s.mask(args.Reason))
		}
		return d.Move(id, kanban.Blocked, s.mask(args.Reason))
	})
}

type createArgs struct {
	Title    string   `json:"title"`
	Assignee string   `json:"assignee" jsonschema:"a profile"`
	Body     string   `json:"body,omitempty" jsonschema:"all that its worker needs: it sees nothing of this conversation"`
	Parents  []string `json:"parents,omitempty" jsonschema:"tasks that must be done first"`
	Skills   []string `json:"skills,omitempty"`
	Priority int      `json:"priority,omitempty"`
	Tenant   string   `json:"tenant,omitempty"`
}

func (s toolset) create() tool.Tool {
	return define(s, "create", "Put a task on the board, for a profile to do unattended. This profile is "+s.cfg.Home.Profile+".", func(d kanban.Desk, args createArgs) (any, error) {
		draft := kanban.Draft{
			Title: s.mask(args.Title), Body: s.mask(args.Body), Assignee: args.Assignee, Parents: args.Parents, Skills: args.Skills, Priority: args.Priority, Tenant: args.Tenant,
		}
		if s.lease != nil { // a retry that is unsure whether it got this far makes no second task
			draft.IdempotencyKey = fmt.Sprintf("%s-%.12x", s.lease.Task.ID, sha256.Sum256(fmt.Appendf(nil, "%#v", args)))
		}
		t, err := d.Create(draft)
		return struct {
			ID     string        `json:"task_id"`
			Status kanban.Status `json:"status"`
		}{t.ID, t.Status}, err
	})
}

func (s toolset) link() tool.Tool {
	return define(s, "link", "Make one task wait until another is done.", func(d kanban.Desk, args struct {
		Parent string `json:"parent_id"`
		Child  string `json:"child_id"`
	}) (any, error) {
		return nil, d.Link(args.Parent, args.Child)
	})
}

type listArgs struct {
	Assignee string `json:"assignee,omitempty"`
	Status   string `json:"status,omitempty"`
	Tenant   string `json:"tenant,omitempty"`
	Limit    int    `json:"limit,omitempty" jsonschema:"50 by default, 200 at most"`
}

func (s toolset) list(d kanban.Desk, args listArgs) (any, error) {
	limit := min(cmp.Or(max(args.Limit, 0), 50), 200)
	tasks, err := d.List(kanban.Filter{Assignee: args.Assignee, Status: kanban.Status(args.Status), Tenant: args.Tenant, Limit: limit + 1})
	for i := range tasks {
		tasks[i].Body, tasks[i].Result = "", "" // kanban_show has them
	}
	return struct {
		Tasks []kanban.Task `json:"tasks"`
		More  bool          `json:"more,omitempty"`
	}{tasks[:min(limit, len(tasks))], len(tasks) > limit}, err
}
