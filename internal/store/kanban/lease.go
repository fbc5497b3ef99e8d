package kanban

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/config"
	"hermes/internal/store/people"
	"hermes/internal/store/statedb"
)

const (
	// LeaseLife is how long a worker that gives no sign keeps its task. One that has died loses it at once.
	LeaseLife = 15 * time.Minute
	// maxCrashes is how often a task may be running when its process dies. That is seldom its own doing.
	maxCrashes = 6
)

// ErrLeaseLost says that a worker's task has ended, or has been taken from it.
var ErrLeaseLost = errors.New("the task is no longer this worker's")

// Lease is a worker's hold on a task. The id of its run is the fence: nothing that the worker
// writes is taken once the task has another run, or none.
type Lease struct {
	Detail
	board *Board
	lock  *flock.Flock // which the kernel lifts if we die
}

func (b *Board) lockPath(run int64) string {
	return filepath.Join(b.root, "kanban", "locks", b.Slug, strconv.FormatInt(run, 10))
}

func isHeld(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && !errors.Is(err, os.ErrNotExist)
}

// survey returns a profile's running tasks whose workers are gone, and whether it could start one.
func (b *Board) survey(tx *statedb.Tx, profile string, most int) (lapsed []string, due string) {
	for r := range tx.Rows(`SELECT id, coalesce(claim_expires, 0) < unixepoch(), locked_run = current_run_id, locked_run
		FROM tasks LEFT JOIN go_tasks ON task_id = id WHERE assignee = ? AND status = 'running'`, profile) {
		if r.ColumnBool(1) || r.ColumnBool(2) && !isHeld(b.lockPath(r.ColumnInt64(3))) {
			lapsed = append(lapsed, r.ColumnText(0))
		} else {
			most--
		}
	}
	if most <= 0 {
		return lapsed, ""
	}
	return lapsed, tx.Text(`SELECT id FROM tasks t LEFT JOIN go_tasks ON task_id = id WHERE assignee = ? AND status = 'ready'
		AND coalesce(retry_at, 0) <= unixepoch() `+inTurn+` LIMIT 1`, profile)
}

// Take frees the tasks of a profile's dead workers, and leases its next one. It returns nil if there
// is none, or if most are running.
func (b *Board) Take(profile string, most int, newSession func() string) (l *Lease, err error) {
	var lapsed []string
	var due string
	err = b.db.Read(func(tx *statedb.Tx) error {
		lapsed, due = b.survey(tx, profile, most)
		return nil
	})
	if err != nil || lapsed == nil && due == "" {
		return nil, err
	}
	err = b.db.Write(func(tx *statedb.Tx) error {
		if lapsed, due = b.survey(tx, profile, most); lapsed != nil {
			b.reap(tx, lapsed)
			_, due = b.survey(tx, profile, most)
		}
		if due == "" {
			return nil
		}
		t, err := find(tx, due)
		if err != nil {
			return err
		}
		extend(tx, t)
		t.Status, t.Session, t.run = Running, cmp.Or(t.Session, newSession()), claim(tx, t, LeaseLife)
		tx.Exec(`UPDATE go_tasks SET session = ?, locked_run = ? WHERE task_id = ?`, t.Session, t.run, t.ID)
		l = &Lease{Detail: detail(tx, t), board: b, lock: flock.New(b.lockPath(t.run))}
		return cmp.Or(os.MkdirAll(filepath.Dir(l.lock.Path()), 0o700), l.lock.Lock())
	})
	if err != nil && l != nil {
		l.Close()
		l = nil
	}
	return l, err
}

func (b *Board) reap(tx *statedb.Tx, ids []string) {
	const why = "its worker's process died, or let its lease run out"
	for _, id := range ids {
		t, _ := find(tx, id) // this transaction has just seen it
		extend(tx, t)
		tx.Exec(`UPDATE go_tasks SET crashes = ? WHERE task_id = ?`, t.crashes+1, id)
		leave(tx, t, Ready, "crashed", "", why)
		if record(tx, t, "crashed", note{Error: why}); t.crashes+1 >= maxCrashes {
			giveUp(tx, t, fmt.Sprintf("%s, %d times", why, maxCrashes))
		}
		settle(tx, id)
	}
	// Locks are taken within a write, so a file that is free now stays so.
	entries, _ := os.ReadDir(filepath.Dir(b.lockPath(0)))
	for _, entry := range entries {
		if path := filepath.Join(filepath.Dir(b.lockPath(0)), entry.Name()); !isHeld(path) {
			_ = os.Remove(path) // an empty file that stays does no harm
		}
	}
}

func beginRun(tx *statedb.Tx, t Task) int64 {
	tx.Exec(`INSERT INTO task_runs (task_id, profile, status, max_runtime_seconds, started_at) VALUES (?, ?, 'running', nullif(?, 0), unixepoch())`, t.ID, t.Assignee, t.MaxRuntime)
	return tx.LastID()
}

func claim(tx *statedb.Tx, t Task, life time.Duration) (run int64) {
	name, _ := os.Hostname() // only for people to read
	holder, expires := fmt.Sprint(name, ":", os.Getpid()), time.Now().Add(life).Unix()
	t.run = beginRun(tx, t)
	tx.Exec(`UPDATE task_runs SET claim_lock = ?, claim_expires = ? WHERE id = ?`, holder, expires, t.run)
	tx.Exec(`UPDATE tasks SET status = 'running', claim_lock = ?, claim_expires = ?, current_run_id = ?, started_at = coalesce(started_at, unixepoch())
		WHERE id = ?`, holder, expires, t.run, t.ID)
	record(tx, t, "claimed", note{})
	return t.run
}

// leave gives a task another status, and ends its run if it has one.
func leave(tx *statedb.Tx, t Task, to Status, outcome, summary, failure string) {
	tx.Exec(`UPDATE task_runs SET status = iif(?1 = 'completed', 'done', ?1), outcome = ?1, summary = ?2, error = ?3, ended_at = unixepoch(),
		claim_lock = NULL, claim_expires = NULL WHERE id = ?4 AND ended_at IS NULL`, outcome, summary, failure, t.run)
	tx.Exec(`UPDATE tasks SET status = ?, claim_lock = NULL, claim_expires = NULL, worker_pid = NULL, current_run_id = NULL WHERE id = ?`, string(to), t.ID)
}

func giveUp(tx *statedb.Tx, t Task, why string) {
	tx.Exec(`UPDATE tasks SET status = 'blocked' WHERE id = ?`, t.ID)
	raise(tx, t)
	record(tx, t, "gave_up", note{Error: why})
	record(tx, t, "blocked", note{Reason: why}) // without it, the Python Hermes would start the task again
}

func (l *Lease) held(tx *statedb.Tx) (Task, error) {
	t, err := find(tx, l.Task.ID)
	if err != nil || t.Status != Running || t.run != l.Task.run {
		return t, ErrLeaseLost
	}
	return t, nil
}

func (l *Lease) write(change func(*statedb.Tx, Task) error) error {
	return l.board.db.Write(func(tx *statedb.Tx) error {
		t, err := l.held(tx)
		if err != nil {
			return err
		}
		return change(tx, t)
	})
}

// As returns the worker's desk.
func (l *Lease) As(worker people.Author, env config.Env) Desk {
	return Desk{Board: l.board, who: Author{l.Task.Assignee, worker}, env: env, lease: l}
}

// Check returns ErrLeaseLost if it is.
func (l *Lease) Check() error {
	return l.board.db.Read(func(tx *statedb.Tx) error {
		_, err := l.held(tx)
		return err
	})
}

// Renew extends the lease, and records a word on the work if there is one.
func (l *Lease) Renew(progress string) error {
	return l.write(func(tx *statedb.Tx, t Task) error {
		expires := time.Now().Add(LeaseLife).Unix()
		tx.Exec(`UPDATE tasks SET claim_expires = ?, last_heartbeat_at = unixepoch() WHERE id = ?`, expires, t.ID)
		tx.Exec(`UPDATE task_runs SET claim_expires = ?, last_heartbeat_at = unixepoch() WHERE id = ?`, expires, t.run)
		if progress != "" {
			record(tx, t, "heartbeat", note{Note: fmt.Sprintf("%.1000s", progress)})
		}
		return nil
	})
}

// WorkIn records the worker's folder, and the host on which it is about to be made, if it is.
func (l *Lease) WorkIn(folder, madeOn string) error {
	l.Task.Folder, l.Task.MadeOn = folder, madeOn
	return l.write(func(tx *statedb.Tx, t Task) error {
		tx.Exec(`UPDATE go_tasks SET folder = ?, made_on = ? WHERE task_id = ?`, folder, madeOn, t.ID)
		return nil
	})
}

// Failure is an attempt that neither completed nor blocked its task.
type Failure struct {
	Outcome     string // "failed", "timed_out" or "spawn_failed"
	Error, Done string // why, and what it had done
	Limit       int    // of failures in a row, unless the task has its own
	Wait        time.Duration
}

// Fail has the task tried again, or blocks it at its limit.
func (l *Lease) Fail(f Failure) error {
	return l.write(func(tx *statedb.Tx, t Task) error {
		leave(tx, t, Ready, f.Outcome, f.Done, f.Error)
		tx.Exec(`UPDATE tasks SET consecutive_failures = ?, last_failure_error = ? WHERE id = ?`, t.Failures+1, f.Error, t.ID)
		tx.Exec(`UPDATE go_tasks SET retry_at = ? WHERE task_id = ?`, time.Now().Add(f.Wait).Unix(), t.ID)
		record(tx, t, f.Outcome, note{Error: f.Error})
		if t.Failures+1 >= cmp.Or(t.MaxRetries, f.Limit) {
			giveUp(tx, t, fmt.Sprintf("attempt %d failed, which is the limit: %s", t.Failures+1, f.Error))
		}
		settle(tx, t.ID)
		return nil
	})
}

// Release hands back a task that was stopped through no fault of its own.
func (l *Lease) Release(why, done string) error {
	return l.write(func(tx *statedb.Tx, t Task) error {
		leave(tx, t, Ready, "reclaimed", done, why)
		record(tx, t, "reclaimed", note{Reason: why})
		settle(tx, t.ID)
		return nil
	})
}

// Close says that the worker is gone. A task that it still has counts as crashed.
func (l *Lease) Close() {
	_ = os.Remove(l.lock.Path()) // or the next reaping does
	_ = l.lock.Close()
}

// ForgetFolder records that a task's folder is gone.
func (b *Board) ForgetFolder(id string) error {
	return b.db.Write(func(tx *statedb.Tx) error {
		tx.Exec(`UPDATE go_tasks SET folder = NULL, made_on = NULL WHERE task_id = ?`, id)
		return nil
	})
}

// Board is the one that the task is on.
func (l *Lease) Board() *Board { return l.board }

// IsDone reports whether the task is known to be.
func (l *Lease) IsDone() (done bool) {
	return l.board.db.Read(func(tx *statedb.Tx) error {
		done = tx.Text(`SELECT status FROM tasks WHERE id = ?`, l.Task.ID) == string(Done)
		return nil
	}) == nil && done
}
