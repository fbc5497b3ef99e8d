package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"hermes/internal/config"
	"hermes/internal/store/kanban"
)

// atBoard gives the desk of the default profile's admin, who sees every task.
func (v *visit) atBoard(use func(kanban.Desk) error) error {
	boards := kanban.Boards{Root: v.home.Root}
	board, err := boards.Open(v.query("board"))
	if err != nil && v.query("board") != "" && !slices.Contains(boards.List(), v.query("board")) {
		return missing{err}
	} else if err != nil {
		return err
	}
	return errors.Join(use(board.As(kanban.Terminal(config.DefaultProfile), v.server.Inherited)), board.Close())
}

type column struct {
	status kanban.Status
	tasks  []kanban.Task
	count  int
}

func (v *visit) board() (page templ.Component, err error) {
	err = v.atBoard(func(d kanban.Desk) error {
		archived := v.query("archived") != ""
		tasks, err := d.List(kanban.Filter{Assignee: v.query("assignee"), Archived: archived})
		var columns []column
		for _, status := range kanban.Statuses() {
			c := column{status: status, tasks: slices.DeleteFunc(slices.Clone(tasks), func(t kanban.Task) bool { return t.Status != status })}
			if status == kanban.Done || status == kanban.Archived {
				slices.SortStableFunc(c.tasks, func(a, b kanban.Task) int { return cmp.Compare(b.CompletedAt, a.CompletedAt) })
			}
			if c.count, c.tasks = len(c.tasks), c.tasks[:min(len(c.tasks), perPage)]; status != kanban.Archived || archived {
				columns = append(columns, c)
			}
		}
		page = v.boardPage(d.Slug, columns, len(tasks))
		return err
	})
	return page, err
}

func (v *visit) task() (page templ.Component, err error) {
	err = v.atBoard(func(d kanban.Desk) error {
		shown, err := d.Show(v.r.PathValue("id"))
		page, v.title = v.taskPage(d.Slug, shown), v.mask(shown.Task.Title)
		return err
	})
	return page, err
}

func (v *visit) priority() (int, error) {
	n, err := strconv.Atoi(cmp.Or(strings.TrimSpace(v.field("priority")), "0"))
	if err != nil {
		return 0, errors.New(v.say("The priority must be a whole number.", "优先级必须是整数。"))
	}
	return n, nil
}

func (v *visit) createTask() (outcome, error) {
	priority, err := v.priority()
	if err != nil {
		return outcome{}, err
	}
	return outcome{}, v.atBoard(func(d kanban.Desk) error {
		_, err := d.Create(kanban.Draft{
			Title: v.mask(v.field("title")), Body: v.mask(v.field("body")), Assignee: v.field("assignee"), Priority: priority,
			Parents: commaList(v.field("parents")), Triage: v.field("triage") != "",
		})
		return err
	})
}

func (v *visit) changeTask() (done outcome, err error) {
	id := v.r.PathValue("id")
	err = v.atBoard(func(d kanban.Desk) error {
		switch action := v.r.PathValue("action"); action {
		case "comment":
			return d.Comment(id, v.mask(v.field("text")))
		case "edit":
			return v.editTask(d, id)
		case "move":
			to := kanban.Status(v.field("to"))
			if err := d.Move(id, to, v.mask(v.field("why"))); err != nil {
				return err
			}
			shown, err := d.Show(id)
			if now := shown.Task; now.Status != to { // ready and todo follow from its parents
				done.notice = v.say("It is %s instead. %s", "该任务现在为“%s”。%s", v.word(string(now.Status)), now.Reason)
			}
			return err
		default:
			return fmt.Errorf("%q is not something to do to a task", action)
		}
	})
	return done, err
}

func (v *visit) editTask(d kanban.Desk, id string) error {
	priority, err := v.priority()
	shown, showErr := d.Show(id)
	if err = cmp.Or(err, showErr); err == nil {
		err = d.Edit(id, new(v.mask(v.field("title"))), new(v.mask(v.field("body"))), &priority)
	}
	if err == nil && v.field("assignee") != shown.Task.Assignee {
		err = d.Assign(id, v.field("assignee"))
	}
	return err
}

func (v *visit) profileNames() (names []string) {
	for _, home := range v.homes {
		names = append(names, home.Profile)
	}
	return names
}

// destinations are the columns that a person can move a task to.
func destinations(from kanban.Status) []kanban.Status {
	return slices.DeleteFunc(kanban.Statuses(), func(to kanban.Status) bool { return to == from || to == kanban.Running || to == kanban.Todo })
}
