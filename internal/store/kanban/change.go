package kanban

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermes/internal/store/statedb"
)

// Edit replaces what is not nil.
func (d Desk) Edit(id string, title, body *string, priority *int) error {
	return d.change(id, func(tx *statedb.Tx, t Task) error {
		title, body := *cmp.Or(title, &t.Title), *cmp.Or(body, &t.Body)
		tx.Exec(`UPDATE tasks SET title = coalesce(?, ''), body = ?, priority = ? WHERE id = ?`, oneLine(title), body, *cmp.Or(priority, &t.Priority), t.ID)
		record(tx, t, "edited", note{Author: d.who.String()})
		return cmp.Or(checkTitle(title), checkText(body))
	})
}

// Assign gives a task to a profile, or to "none".
func (d Desk) Assign(id, profile string) error {
	profile, err := d.assignee(profile)
	if err != nil {
		return err
	}
	return d.change(id, func(tx *statedb.Tx, t Task) error {
		switch {
		case t.Status == Running:
			return fmt.Errorf("%s is running; block it first, which stops its worker", t.ID)
		case t.Assignee != profile:
			tx.Exec(`UPDATE tasks SET assignee = ? WHERE id = ?`, profile, t.ID)
			tx.Exec(`UPDATE go_tasks SET session = NULL, folder = NULL, made_on = NULL WHERE task_id = ?`, t.ID)
		}
		authors := append(slices.DeleteFunc(t.Authors, func(a Author) bool { return encode(a) == encode(d.who) }), d.authors()...)
		tx.Exec(`UPDATE go_tasks SET authors = ?, by_owner = ? WHERE task_id = ?`, encode(authors), d.Owner(), t.ID)
		tx.Exec(`DELETE FROM kanban_notify_subs WHERE task_id = ? AND notifier_profile NOT IN ('default', ?, coalesce(?, ''))`, t.ID, d.who.Profile, profile)
		forgive(tx, t)
		record(tx, t, "assigned", note{Assignee: profile, Author: d.who.String()})
		return nil
	})
}

// forgive gives a task all its attempts again.
func forgive(tx *statedb.Tx, t Task) {
	tx.Exec(`UPDATE tasks SET consecutive_failures = 0, last_failure_error = NULL WHERE id = ?`, t.ID)
	tx.Exec(`UPDATE go_tasks SET crashes = 0, retry_at = NULL, alert = NULL WHERE task_id = ?`, t.ID)
}

// Link makes a task wait for another.
func (d Desk) Link(parentID, childID string) error {
	return d.change(childID, func(tx *statedb.Tx, child Task) error {
		parent, err := d.find(tx, parentID)
		if err != nil {
			return err
		}
		if tx.Text(`WITH RECURSIVE later(id) AS (SELECT ?1 UNION SELECT child_id FROM task_links JOIN later ON parent_id = id)
			SELECT id FROM later WHERE id = ?2`, child.ID, parent.ID) != "" {
			return fmt.Errorf("%s cannot wait for %s: that would make a cycle", child.ID, parent.ID)
		}
		if tx.Exec(`INSERT OR IGNORE INTO task_links VALUES (?, ?)`, parent.ID, child.ID) > 0 {
			record(tx, child, "linked", note{Parent: parent.ID})
		}
		settle(tx, child.ID)
		return nil
	})
}

// Unlink undoes Link.
func (d Desk) Unlink(parentID, childID string) error {
	return d.change(childID, func(tx *statedb.Tx, child Task) error {
		if tx.Exec(`DELETE FROM task_links WHERE parent_id = ? AND child_id = ?`, fold(parentID), child.ID) == 0 {
			return fmt.Errorf("%s does not wait for %s", child.ID, parentID)
		}
		record(tx, child, "unlinked", note{Parent: fold(parentID)})
		settle(tx, child.ID)
		return nil
	})
}

// Comment adds a remark.
func (d Desk) Comment(id, body string) error {
	if body = strings.TrimSpace(body); body == "" {
		return errors.New("a comment needs some text")
	}
	return d.change(id, func(tx *statedb.Tx, t Task) error {
		d.comment(tx, t, body)
		return checkText(body)
	})
}

func (d Desk) comment(tx *statedb.Tx, t Task, body string) {
	tx.Exec(`INSERT INTO task_comments (task_id, author, body, created_at) VALUES (?, ?, ?, unixepoch())`, t.ID, d.who.String(), body)
	record(tx, t, "commented", note{Author: d.who.String()})
}

// Handover is what a finished task leaves to those after it.
type Handover struct {
	Summary, Result string
	Metadata        json.RawMessage // an object
}

// Complete marks a task as done. A worker that still runs it is stopped.
func (d Desk) Complete(id string, h Handover) error {
	if len(h.Metadata) > 0 && json.Unmarshal(h.Metadata, &struct{}{}) != nil {
		return errors.New("the metadata must be a JSON object")
	}
	return d.change(id, func(tx *statedb.Tx, t Task) error {
		if t.Status == Done || t.Status == Archived {
			return fmt.Errorf("%s is %s already", t.ID, t.Status)
		} else if t.Status != Running {
			t.run = beginRun(tx, t)
		}
		summary := cmp.Or(h.Summary, h.Result)
		tx.Exec(`UPDATE task_runs SET metadata = ? WHERE id = ?`, h.Metadata, t.run)
		leave(tx, t, Done, "completed", summary, "")
		tx.Exec(`UPDATE tasks SET result = ?, completed_at = unixepoch() WHERE id = ?`, cmp.Or(h.Result, summary), t.ID)
		forgive(tx, t)
		record(tx, t, "completed", note{Summary: fmt.Sprintf("%.400s", summary), Author: d.who.String()})
		settle(tx, children(tx, t.ID)...)
		return checkText(h.Summary, h.Result, string(h.Metadata))
	})
}

// Move puts a task in a column, and stops its worker if it has one. Ready means todo while a parent is unfinished.
// Why is the reason for blocked and scheduled, the result for done, and otherwise a comment.
func (d Desk) Move(id string, to Status, why string) error { return d.move(id, to, why) }

// Unblock is Move to ready, for a task that waits for a person.
func (d Desk) Unblock(id, comment string) error {
	return d.move(id, Ready, comment, Blocked, Scheduled, Triage, Review)
}

func (d Desk) move(id string, to Status, why string, from ...Status) error {
	switch why = strings.TrimSpace(why); {
	case to == Done:
		return d.Complete(id, Handover{Summary: why})
	case to == Running || !slices.Contains(Statuses(), to):
		return fmt.Errorf("a task cannot be moved to %q; it runs once it is ready", to)
	case to == Blocked && why == "":
		return errors.New("give the reason why it is blocked")
	}
	return d.change(id, func(tx *statedb.Tx, t Task) error {
		if t.Status == to || from != nil && !slices.Contains(from, t.Status) || t.Status == Done && (to == Blocked || to == Scheduled) {
			return fmt.Errorf("%s is %s, so nothing was changed", t.ID, t.Status)
		}
		if to == Blocked || to == Scheduled {
			if leave(tx, t, to, string(to), why, ""); d.lease != nil {
				raise(tx, t)
			}
			record(tx, t, string(to), note{Reason: why, Author: d.who.String()})
			return checkText(why)
		}
		if leave(tx, t, to, "reclaimed", "", "moved to "+string(to)+" by "+d.who.String()); why != "" {
			d.comment(tx, t, why)
		}
		if to == Ready || to == Todo {
			forgive(tx, t)
			record(tx, t, "unblocked", note{Author: d.who.String()})
		} else {
			record(tx, t, string(to), note{Author: d.who.String()})
		}
		if to == Archived && t.Status != Done {
			// What waited for it must not start as if it had been done.
			for _, child := range slices.Collect(tasks(tx, `WHERE status = 'todo' AND id IN (SELECT child_id FROM task_links WHERE parent_id = ?)`, t.ID)) {
				leave(tx, child, Blocked, "", "", "")
				record(tx, child, "blocked", note{Reason: "it waited for " + t.ID + ", which was archived unfinished"})
			}
		}
		settle(tx, append(children(tx, t.ID), t.ID)...)
		return checkText(why)
	})
}

// Claim takes a ready task for a person. After so long, it goes back to its assignee's workers.
func (d Desk) Claim(id string, life time.Duration) error {
	return d.change(id, func(tx *statedb.Tx, t Task) error {
		if t.Status != Ready {
			return fmt.Errorf("%s is %s, and only a ready task can be claimed", t.ID, t.Status)
		}
		claim(tx, t, life)
		return nil
	})
}

// Wait sets a task aside until its parents are done. With none unfinished, it is blocked.
func (d Desk) Wait(id, why string) error {
	return d.change(id, func(tx *statedb.Tx, t Task) error {
		if t.Status == Done || t.Status == Archived {
			return fmt.Errorf("%s is %s already", t.ID, t.Status)
		}
		to, kind := Todo, "dependency_wait"
		if tx.Text(`SELECT (SELECT 1 `+unfinishedParents+`) FROM tasks t WHERE id = ?`, t.ID) == "" {
			to, kind = Blocked, "blocked"
			raise(tx, t)
		}
		leave(tx, t, to, "blocked", why, "")
		record(tx, t, kind, note{Reason: cmp.Or(why, "it waits for something that is not on the board")})
		return checkText(why)
	})
}
