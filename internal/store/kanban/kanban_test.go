package kanban

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"hermes/internal/store/people"
	"hermes/internal/store/statedb"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ownersDesk(t *testing.T, root string) Desk {
	board := must(Boards{root}.Open(""))
	t.Cleanup(func() { _ = board.Close() })
	return board.As(Terminal("default"), nil)
}

func (d Desk) take() *Lease { return must(d.Take("default", 10, func() string { return "s" })) }

func (d Desk) exec(script string) {
	must(0, d.db.Write(func(tx *statedb.Tx) error { tx.Script(script); return nil }))
}

func TestALateWorkerChangesNothing(t *testing.T) {
	d := ownersDesk(t, t.TempDir())
	id := must(d.Create(Draft{Title: "a", Assignee: "default"})).ID
	late := d.take()
	defer late.Close()
	if d.take() != nil {
		t.Fatal("a task was leased twice")
	}
	d.exec(`UPDATE tasks SET claim_expires = 1`)
	next := d.take()
	defer next.Close()
	worker := late.As(Terminal("default").Author, nil)
	_, createErr := worker.Create(Draft{Title: "b"})
	for i, err := range []error{worker.Complete(id, Handover{}), worker.Move(id, Blocked, "x"), worker.Comment(id, "x"), createErr, late.Renew(""), late.Fail(Failure{}), late.Release("", "")} {
		if !errors.Is(err, ErrLeaseLost) {
			t.Errorf("change %d: %v", i, err)
		}
	}
	must(0, next.As(Terminal("default").Author, nil).Complete(id, Handover{Summary: "ours"}))
	if shown := must(d.Show(id)); shown.Task.Result != "ours" || len(shown.Runs) != 2 || shown.Runs[0].Outcome != "crashed" {
		t.Errorf("%+v", shown)
	}
}

func TestATaskWhoseWorkersKeepDyingIsBlocked(t *testing.T) {
	d := ownersDesk(t, t.TempDir())
	id := must(d.Create(Draft{Title: "a", Assignee: "default"})).ID
	for range maxCrashes {
		d.take().Close()
	}
	if d.take() != nil || !strings.Contains(must(d.Show(id)).Task.Reason, "died") {
		t.Errorf("%+v", must(d.Show(id)))
	}
}

func TestWorkersCannotMakeWorkWithoutEndOrGainRights(t *testing.T) {
	d := ownersDesk(t, t.TempDir())
	member := people.Author{ID: "7", Surface: "api_server", Role: "member"}
	must(d.As(Author{"default", member}, nil).Create(Draft{Title: "a", Assignee: "default"}))
	for made := 0; ; made++ {
		lease := d.take()
		worker := lease.As(Terminal("default").Author, nil)
		if worker.Owner() || lease.Task.Authors[0].Role != "member" {
			t.Fatalf("generation %d has lost its member", made)
		}
		_, err := worker.Create(Draft{Title: "more", Assignee: "default"})
		must(0, worker.Complete(lease.Task.ID, Handover{}))
		if lease.Close(); (err != nil) != (made == maxOffspring) {
			t.Fatal(made, err)
		} else if err != nil {
			return
		}
	}
}

func TestWhatWaitedForAnAbandonedTaskDoesNotStart(t *testing.T) {
	d := ownersDesk(t, t.TempDir())
	backup := must(d.Create(Draft{Title: "back up"})).ID
	drop := must(d.Create(Draft{Title: "drop", Assignee: "default", Parents: []string{backup}})).ID
	must(0, d.Move(backup, Archived, ""))
	if d.take() != nil || !strings.Contains(must(d.Show(drop)).Task.Reason, "archived unfinished") {
		t.Error("it was let run")
	}
}

func TestAnyChangesLeaveNoCycleAndTheRightTasksReady(t *testing.T) {
	d, random := ownersDesk(t, t.TempDir()), rand.New(rand.NewPCG(1, 1))
	var ids []string
	for i := range 8 {
		ids = append(ids, must(d.Create(Draft{Title: fmt.Sprint(i)})).ID)
	}
	for step := range 400 {
		a, b := ids[random.IntN(len(ids))], ids[random.IntN(len(ids))]
		_ = []func() error{ // many are refused
			func() error { return d.Link(a, b) }, func() error { return d.Unlink(a, b) }, func() error { return d.Wait(a, "") },
			func() error { return d.Move(a, Statuses()[random.IntN(len(Statuses()))], "why") }, func() error { return d.Claim(a, LeaseLife) },
		}[random.IntN(5)]()
		parents := map[string][]Parent{}
		for _, id := range ids {
			shown := must(d.Show(id))
			parents[id] = shown.Parents
			waits := slices.ContainsFunc(shown.Parents, func(p Parent) bool { return p.Status != Done && p.Status != Archived })
			open := slices.ContainsFunc(shown.Runs, func(r Run) bool { return r.Outcome == "" })
			if s := shown.Task.Status; s == Ready && waits || s == Todo && !waits || open != (s == Running) || s == Blocked && shown.Task.Reason == "" {
				t.Fatalf("step %d: %+v", step, shown)
			}
		}
		var climb func(id string, depth int)
		climb = func(id string, depth int) {
			for _, p := range parents[id] {
				if depth > len(ids) {
					t.Fatalf("step %d made a cycle", step)
				}
				climb(p.ID, depth+1)
			}
		}
		climb(b, 0)
	}
}

func TestAnEarlyBoardOpens(t *testing.T) {
	root := t.TempDir()
	old := Desk{Board: &Board{db: must(statedb.Open(Boards{root}.Path(DefaultBoard)))}}
	old.exec(schema[:strings.Index(schema, "CREATE TABLE IF NOT EXISTS task_comments")] + `
		INSERT INTO tasks (id, title, assignee, status, created_at) VALUES ('t_1', 'a', 'default', 'done', 1), ('t_2', 'b', 'default', 'todo', 2);
		INSERT INTO task_links VALUES ('t_1', 't_2')`)
	must(0, old.Close())
	lease := ownersDesk(t, root).take()
	defer lease.Close()
	if lease.Task.ID != "t_2" || !lease.Task.byOwner {
		t.Errorf("%+v", lease.Task)
	}
}
