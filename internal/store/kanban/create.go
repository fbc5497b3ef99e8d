package kanban

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/store/statedb"
)

const (
	maxTitleChars = 500
	maxTextBytes  = 256 << 10
	// maxOffspring bounds the tasks that workers make from one task, since work that makes work might never end.
	maxOffspring = 200
)

// Draft is a task to be made.
type Draft struct {
	Title, Body, Assignee, Tenant string
	Parents, Skills               []string
	Workspace                     string // scratch (the default), worktree, worktree:REPOSITORY or dir:PATH
	Priority, MaxRetries          int
	MaxRuntime                    time.Duration
	Triage                        bool
	// IdempotencyKey makes a second draft with the same one return the first task.
	IdempotencyKey string
}

func checkText(texts ...string) error {
	if slices.ContainsFunc(texts, func(text string) bool { return len(text) > maxTextBytes }) {
		return fmt.Errorf("a text on the board takes at most %d KB; put it in a file, and name that", maxTextBytes>>10)
	}
	return nil
}

func checkTitle(title string) error {
	if count := utf8.RuneCountInString(strings.TrimSpace(title)); count == 0 || count > maxTitleChars {
		return fmt.Errorf("a task needs a title of 1 to %d characters; the details go in its body", maxTitleChars)
	}
	return nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (d Desk) workspace(spec string) (kind, path string, _ error) {
	kind, path, _ = strings.Cut(strings.TrimSpace(spec), ":")
	kind, path = cmp.Or(fold(kind), Scratch), strings.TrimSpace(path)
	full := strings.HasPrefix(path, "/") || strings.HasPrefix(path, "~") || host.HasDrive(path)
	switch {
	case kind == Scratch && path == "":
	case kind != Dir && kind != Worktree || !full && (kind == Dir || path != ""):
		return "", "", fmt.Errorf("the workspace %q is none of scratch, worktree, worktree:PATH and dir:PATH, with a full path on the assignee's host", spec)
	case !d.who.admin():
		return "", "", errors.New("a member's task runs in that member's own workspace")
	}
	return kind, path, nil
}

// assignee checks a name that is about to be given a task.
func (d Desk) assignee(name string) (string, error) {
	if name = fold(name); name == "" || name == "none" {
		return "", nil
	} else if _, err := (config.Profiles{Root: d.root}).Find(name); err != nil && name != d.who.Profile {
		return "", err
	}
	return name, d.mayGive(name)
}

// Create adds a task. If the desk's author wrote in a chat, that chat is told how it ends.
func (d Desk) Create(draft Draft) (made Task, err error) {
	assignee, assignErr := d.assignee(draft.Assignee)
	kind, path, placeErr := d.workspace(draft.Workspace)
	if err := cmp.Or(checkTitle(draft.Title), checkText(draft.Body, draft.Tenant, draft.IdempotencyKey, path, encode(draft.Skills)), assignErr, placeErr); err != nil {
		return made, err
	} else if draft.MaxRetries < 0 || draft.MaxRuntime < 0 {
		return made, errors.New("a limit on time or on failures cannot be negative")
	}
	err = d.write(func(tx *statedb.Tx) (err error) {
		for made = range tasks(tx, `WHERE idempotency_key = ? AND status != 'archived'`, draft.IdempotencyKey) {
			if d.sees(made) {
				return nil
			}
		}
		made = Task{ID: newID(tx)}
		if d.lease != nil {
			made.origin, draft.Tenant = cmp.Or(d.lease.Task.origin, d.lease.Task.ID), cmp.Or(draft.Tenant, d.lease.Task.Tenant)
			if tx.Text(`SELECT count(*) FROM go_tasks WHERE origin = ?`, made.origin) == strconv.Itoa(maxOffspring) {
				return fmt.Errorf("workers have made %d tasks from %s, which is the limit; do the rest yourself, or block", maxOffspring, made.origin)
			}
		}
		tx.Exec(`INSERT INTO tasks (id, title, body, assignee, status, priority, created_by, created_at, workspace_kind, workspace_path, tenant,
			idempotency_key, max_runtime_seconds, max_retries, skills) VALUES (?, ?, ?, ?, iif(?, 'triage', 'todo'), ?, ?, unixepoch(), ?, ?, ?, ?, nullif(?, 0), nullif(?, 0), nullif(?, 'null'))`,
			made.ID, oneLine(draft.Title), draft.Body, assignee, draft.Triage, draft.Priority, d.who.String(), kind, path, draft.Tenant,
			draft.IdempotencyKey, int64((draft.MaxRuntime+time.Second-1)/time.Second), draft.MaxRetries, encode(draft.Skills))
		tx.Exec(`INSERT INTO go_tasks (task_id, authors, by_owner, origin) VALUES (?, ?, ?, ?)`, made.ID, encode(d.authors()), d.Owner(), made.origin)
		record(tx, made, "created", note{Assignee: assignee, Author: d.who.String()})
		for _, id := range draft.Parents {
			parent, err := d.find(tx, id)
			if err != nil {
				return err
			} else if parent.ID != made.ID {
				tx.Exec(`INSERT OR IGNORE INTO task_links VALUES (?, ?)`, parent.ID, made.ID)
			}
		}
		d.subscribe(tx, made.ID)
		settle(tx, made.ID)
		made, err = find(tx, made.ID)
		return err
	})
	return made, err
}

func newID(tx *statedb.Tx) string {
	for {
		var random [4]byte
		_, _ = rand.Read(random[:]) // it never fails
		if id := fmt.Sprintf("t_%x", random); tx.Text(`SELECT id FROM tasks WHERE id = ?`, id) == "" {
			return id
		}
	}
}
