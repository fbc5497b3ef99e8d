package kanban

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"

	"hermes/internal/store/statedb"
)

// Status is a task's column.
type Status string

const (
	Triage    Status = "triage" // an idea, which nobody runs
	Todo      Status = "todo"   // waits for its parents
	Scheduled Status = "scheduled"
	Ready     Status = "ready"
	Running   Status = "running"
	Blocked   Status = "blocked"
	Review    Status = "review"
	Done      Status = "done"
	Archived  Status = "archived"
)

// Statuses lists the columns from left to right.
func Statuses() []Status {
	return []Status{Triage, Todo, Scheduled, Ready, Running, Blocked, Review, Done, Archived}
}

// The kinds of workspace.
const (
	Scratch  = "scratch"
	Worktree = "worktree"
	Dir      = "dir"
)

// Task is a card on a board. Times are epoch seconds.
type Task struct {
	ID            string   `json:"id"`
	Title         string   `json:"title"`
	Body          string   `json:"body,omitempty"`
	Assignee      string   `json:"assignee"`
	Status        Status   `json:"status"`
	Reason        string   `json:"reason,omitempty"` // why it is blocked, scheduled or waiting
	Priority      int      `json:"priority"`
	Tenant        string   `json:"tenant,omitempty"`
	CreatedBy     string   `json:"created_by"`
	CreatedAt     int64    `json:"created_at"`
	StartedAt     int64    `json:"started_at,omitempty"`
	CompletedAt   int64    `json:"completed_at,omitempty"`
	WorkspaceKind string   `json:"workspace_kind"`
	WorkspacePath string   `json:"workspace_path,omitempty"`
	Branch        string   `json:"branch_name,omitempty"`
	Skills        []string `json:"skills,omitempty"`
	Model         string   `json:"model_override,omitempty"`
	Provider      string   `json:"provider_override,omitempty"`
	MaxRuntime    int      `json:"max_runtime_seconds,omitempty"`
	MaxRetries    int      `json:"max_retries,omitempty"` // its own failure limit
	Failures      int      `json:"consecutive_failures"`
	Result        string   `json:"result,omitempty"`
	Session       string   `json:"worker_session,omitempty"`
	Folder        string   `json:"folder,omitempty"`

	Authors []Author `json:"-"`
	MadeOn  string   `json:"-"` // the host on which we made Folder, if we did
	byOwner bool
	origin  string
	run     int64
	crashes int
}

// unfinishedParents continues a query on tasks t.
const unfinishedParents = `FROM task_links JOIN tasks p ON p.id = parent_id WHERE child_id = t.id AND p.status NOT IN ('done', 'archived')`

const selectTasks = `SELECT id, title, body, assignee, status, CASE
		WHEN status = 'todo' THEN (SELECT 'waits for ' || group_concat(p.id || ' (' || p.status || ')', ', ') ` + unfinishedParents + `)
		WHEN status IN ('blocked', 'scheduled') THEN coalesce((SELECT coalesce(payload ->> 'reason', payload ->> 'error') FROM task_events
			WHERE task_id = t.id AND kind IN ('blocked', 'gave_up', 'scheduled') AND json_valid(payload) ORDER BY id DESC LIMIT 1), last_failure_error)
		WHEN status = 'ready' THEN 'will be tried again after: ' || last_failure_error END,
	priority, tenant, created_by, created_at, started_at, completed_at, workspace_kind, workspace_path, branch_name, skills, model_override,
	provider_override, max_runtime_seconds, max_retries, consecutive_failures,
	coalesce(result, (SELECT summary FROM task_runs WHERE task_id = t.id AND outcome = 'completed' ORDER BY id DESC LIMIT 1)),
	session, folder, authors, made_on, by_owner, origin, current_run_id, crashes
	FROM tasks t LEFT JOIN go_tasks g ON g.task_id = t.id `

func tasks(tx *statedb.Tx, where string, args ...any) iter.Seq[Task] {
	return func(yield func(Task) bool) {
		for r := range tx.Rows(selectTasks+where, args...) {
			t := Task{
				ID: r.ColumnText(0), Title: r.ColumnText(1), Body: r.ColumnText(2), Assignee: r.ColumnText(3), Status: Status(r.ColumnText(4)),
				Reason: r.ColumnText(5), Priority: r.ColumnInt(6), Tenant: r.ColumnText(7), CreatedBy: r.ColumnText(8), CreatedAt: r.ColumnInt64(9),
				StartedAt: r.ColumnInt64(10), CompletedAt: r.ColumnInt64(11), WorkspaceKind: r.ColumnText(12), WorkspacePath: r.ColumnText(13),
				Branch: r.ColumnText(14), Model: r.ColumnText(16), Provider: r.ColumnText(17), MaxRuntime: r.ColumnInt(18), MaxRetries: r.ColumnInt(19),
				Failures: r.ColumnInt(20), Result: r.ColumnText(21), Session: r.ColumnText(22), Folder: r.ColumnText(23), MadeOn: r.ColumnText(25),
				byOwner: r.ColumnBool(26), origin: r.ColumnText(27), run: r.ColumnInt64(28), crashes: r.ColumnInt(29),
			}
			_ = json.Unmarshal(r.ColumnRawText(15), &t.Skills) // NULL for none
			if authors := r.ColumnRawText(24); len(authors) == 0 {
				t.Authors, t.byOwner = []Author{Terminal("default")}, true
			} else if json.Unmarshal(authors, &t.Authors) != nil || len(t.Authors) == 0 {
				t.Authors, t.byOwner = []Author{{}}, false // of no profile, so it does not run
			}
			if !yield(t) {
				return
			}
		}
	}
}

func find(tx *statedb.Tx, id string) (Task, error) {
	for t := range tasks(tx, `WHERE id = ?`, fold(id)) {
		return t, nil
	}
	return Task{}, notFound(id)
}

// Comment is a remark on a task, which its next worker reads.
type Comment struct {
	Author    string `json:"author"`
	Body      string `json:"body"`
	CreatedAt int64  `json:"created_at"`
}

// Run is one attempt at a task.
type Run struct {
	ID        int64           `json:"id"`
	Profile   string          `json:"profile"`
	Outcome   string          `json:"outcome,omitempty"` // blank while it runs
	Summary   string          `json:"summary,omitempty"`
	Metadata  json.RawMessage `json:"metadata,omitempty"`
	Error     string          `json:"error,omitempty"`
	StartedAt int64           `json:"started_at"`
	EndedAt   int64           `json:"ended_at,omitempty"`
}

// Event is one change to a task.
type Event struct {
	ID        int64           `json:"id"`
	Task      string          `json:"task_id"`
	Kind      string          `json:"kind"`
	Payload   json.RawMessage `json:"payload,omitempty"`
	CreatedAt int64           `json:"created_at"`
}

// Parent is what a task gets from one that it waited for.
type Parent struct {
	ID       string          `json:"id"`
	Title    string          `json:"title"`
	Status   Status          `json:"status"`
	Result   string          `json:"result,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

// Detail is a task with all that belongs to it.
type Detail struct {
	Task     Task      `json:"task"`
	Parents  []Parent  `json:"parents"`
	Children []string  `json:"children"`
	Comments []Comment `json:"comments"`
	Runs     []Run     `json:"runs"`
}

func detail(tx *statedb.Tx, t Task) Detail {
	d := Detail{Task: t, Parents: []Parent{}, Comments: []Comment{}, Runs: []Run{}}
	d.Children = append([]string{}, children(tx, t.ID)...)
	for p := range tasks(tx, `WHERE id IN (SELECT parent_id FROM task_links WHERE child_id = ?)`, t.ID) {
		metadata := tx.Text(`SELECT metadata FROM task_runs WHERE task_id = ? AND outcome = 'completed' ORDER BY id DESC`, p.ID)
		d.Parents = append(d.Parents, Parent{p.ID, p.Title, p.Status, p.Result, asJSON(metadata)})
	}
	for r := range tx.Rows(`SELECT author, body, created_at FROM task_comments WHERE task_id = ? ORDER BY id`, t.ID) {
		d.Comments = append(d.Comments, Comment{r.ColumnText(0), r.ColumnText(1), r.ColumnInt64(2)})
	}
	for r := range tx.Rows(`SELECT id, profile, outcome, summary, metadata, error, started_at, ended_at FROM task_runs WHERE task_id = ? ORDER BY id`, t.ID) {
		d.Runs = append(d.Runs, Run{r.ColumnInt64(0), r.ColumnText(1), r.ColumnText(2), r.ColumnText(3), asJSON(r.ColumnText(4)), r.ColumnText(5), r.ColumnInt64(6), r.ColumnInt64(7)})
	}
	return d
}

func children(tx *statedb.Tx, id string) []string {
	return tx.Texts(`SELECT child_id FROM task_links WHERE parent_id = ?`, id)
}

func asJSON(text string) json.RawMessage {
	if !json.Valid([]byte(text)) {
		return nil
	}
	return json.RawMessage(text)
}

// Briefing tells a worker of its task. Each list is cut to its last entries, and each entry in length.
func (d Detail) Briefing() string {
	const entries, chars = 30, 4000
	var out strings.Builder
	section := func(heading string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&out, "\n\n## %s", heading)
		}
		if len(lines) > entries {
			fmt.Fprintf(&out, "\n(%d earlier ones are left out)", len(lines)-entries)
		}
		for _, line := range lines[max(0, len(lines)-entries):] {
			cut := fmt.Sprintf("%.*s", chars, line)
			if len(cut) < len(line) {
				cut += " [cut]"
			}
			out.WriteString("\n- " + strings.ReplaceAll(strings.TrimSpace(cut), "\n", "\n  "))
		}
	}
	out.WriteString(strings.TrimSpace(fmt.Sprintf("# Task %s: %s\n\n%s", d.Task.ID, d.Task.Title, d.Task.Body)))
	var parents, runs, comments []string
	for _, p := range d.Parents {
		parents = append(parents, fmt.Sprintf("%s, %s (%s): %s %s", p.ID, p.Title, p.Status, p.Result, p.Metadata))
	}
	for _, r := range d.Runs {
		if r.Outcome != "" {
			runs = append(runs, fmt.Sprintf("%s, by %s: %s", r.Outcome, r.Profile, strings.TrimSpace(r.Error+"\n"+r.Summary)))
		}
	}
	for _, c := range d.Comments {
		comments = append(comments, fmt.Sprintf("%s, %s: %s", c.Author, time.Unix(c.CreatedAt, 0).UTC().Format("2006-01-02 15:04 UTC"), c.Body))
	}
	section("Results of the tasks before it", parents)
	section("Attempts so far", runs)
	section("Comments", comments)
	return out.String()
}

// note is what an event says, under upstream's keys.
type note struct {
	Assignee string `json:"assignee,omitempty"`
	Author   string `json:"author,omitempty"`
	Parent   string `json:"parent,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Summary  string `json:"summary,omitempty"`
	Error    string `json:"error,omitempty"`
	Note     string `json:"note,omitempty"`
}

func record(tx *statedb.Tx, t Task, kind string, n note) {
	tx.Exec(`INSERT INTO task_events (task_id, run_id, kind, payload, created_at) VALUES (?, nullif(?, 0), ?, nullif(?, '{}'), unixepoch())`, t.ID, t.run, kind, encode(n))
}

func encode(value any) string {
	data, _ := json.Marshal(value) // only structs and lists of plain values come here
	return string(data)
}

// settle puts tasks in ready or todo, as their parents stand. Those in other columns stay.
func settle(tx *statedb.Tx, ids ...string) {
	for _, id := range ids {
		const due = `iif(EXISTS (SELECT 1 ` + unfinishedParents + `), 'todo', 'ready')`
		if tx.Text(`UPDATE tasks AS t SET status = `+due+` WHERE id = ? AND status IN ('todo', 'ready') AND status != `+due+` RETURNING status`, id) == string(Ready) {
			record(tx, Task{ID: id}, "promoted", note{})
		}
	}
}
