package jobs

import (
	"time"

	"hermes/internal/store/statedb"
)

// The values of Run.Status.
const (
	Running   = "running"
	OK        = "ok"
	Failed    = "error"
	Unchecked = "unchecked" // it had nothing to report, and had looked at nothing
	Missed    = "missed"
	Stopped   = "stopped" // by the pause switch, as were the slots that fell in a pause
)

// historyKept is how long a run's row outlives its output.
const historyKept = 90 * 24 * time.Hour

// Run is what became of one slot of a job, or of several in a row that were not run.
type Run struct {
	ID      int64     `json:"id"`
	Job     string    `json:"job"`
	Slot    time.Time `json:"slot"`
	Slots   int       `json:"slots"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Status  string    `json:"status"`
	Error   string    `json:"error,omitempty"`
	Session string    `json:"session_id,omitempty"`
	Output  string    `json:"output,omitempty"` // the file
	// Undelivered is why its report has no letters, or lacks some.
	Undelivered string `json:"delivery_error,omitempty"`
	FirstLetter int64  `json:"-"`
	LastLetter  int64  `json:"-"`
	Alerted     bool   `json:"alerted"`
}

// Bad reports whether somebody should hear of the run.
func (r Run) Bad() bool { return r.Status == Failed || r.Status == Unchecked || r.Status == Missed }

// Runs is one profile's history of runs. A slot has one row, whichever process claims it.
type Runs struct{ DB *statedb.DB }

// OpenRuns prepares db for the history.
func OpenRuns(db *statedb.DB) (Runs, error) {
	return Runs{db}, db.Migrate("cron", statedb.Script(`CREATE TABLE go_cron_runs (
			id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT NOT NULL, slot REAL NOT NULL, slots INTEGER NOT NULL, started REAL NOT NULL, ended REAL,
			status TEXT NOT NULL, error TEXT, session_id TEXT, output TEXT, undelivered TEXT, first_letter INTEGER, last_letter INTEGER,
			alerted INTEGER NOT NULL DEFAULT 0, UNIQUE (job, slot));
		CREATE INDEX go_cron_runs_job ON go_cron_runs (job, id);
		CREATE INDEX go_cron_runs_alerts ON go_cron_runs (ended) WHERE alerted;
		CREATE INDEX go_cron_runs_kept ON go_cron_runs (job, id) WHERE output IS NOT NULL OR session_id IS NOT NULL`))
}

// Claim stores run, unless its slot has a row. Either way, run is then that row.
func Claim(tx *statedb.Tx, run *Run) (won bool) {
	won = tx.Exec(`INSERT OR IGNORE INTO go_cron_runs (job, slot, slots, started, status) VALUES (?, ?, ?, ?, ?)`,
		run.Job, run.Slot, run.Slots, run.Started, Running) > 0
	*run = append(query(tx, `job = ? AND slot = ?`, run.Job, run.Slot), *run)[0]
	return won
}

// End records how a run ended.
func End(tx *statedb.Tx, r Run) {
	tx.Exec(`UPDATE go_cron_runs SET ended = ?, status = ?, error = ?, output = ?, undelivered = ?, first_letter = ?, last_letter = ?, alerted = ? WHERE id = ?`,
		r.Ended, r.Status, r.Error, r.Output, r.Undelivered, r.FirstLetter, r.LastLetter, r.Alerted, r.ID)
	if r.ID%1000 == 0 {
		tx.Exec(`DELETE FROM go_cron_runs WHERE ended < ? AND output IS NULL AND session_id IS NULL`, r.Ended.Add(-historyKept))
	}
}

// Alerts returns the runs that raised an alert since a time, the newest first.
func Alerts(tx *statedb.Tx, since time.Time) []Run {
	return query(tx, `alerted AND ended > ? ORDER BY id DESC`, since)
}

// LastGood returns the id of a job's last run that went well, or 0.
func LastGood(tx *statedb.Tx, job string) int64 {
	return append(query(tx, `job = ? AND status = ? AND undelivered IS NULL ORDER BY id DESC LIMIT 1`, job, OK), Run{})[0].ID
}

// Get returns a run, which has no ID if it is gone.
func (r Runs) Get(id int64) (Run, error) {
	runs, err := r.read(`id = ?`, id)
	return append(runs, Run{})[0], err
}

// Latest returns the newest runs of a job, or of all.
func (r Runs) Latest(job string, limit int) ([]Run, error) {
	if job == "" {
		return r.read(`1 ORDER BY id DESC LIMIT ?`, limit)
	}
	return r.read(`job = ? ORDER BY id DESC LIMIT ?`, job, limit)
}

// Surplus returns the runs of a job that have an output or a session, beyond the newest so many.
func (r Runs) Surplus(job string, keep int) ([]Run, error) {
	return r.read(`job = ? AND (output IS NOT NULL OR session_id IS NOT NULL) ORDER BY id DESC LIMIT -1 OFFSET ?`, job, keep)
}

// Forget records that a run's output and session are gone.
func (r Runs) Forget(id int64) error {
	return r.DB.Write(func(tx *statedb.Tx) error {
		tx.Exec(`UPDATE go_cron_runs SET output = NULL, session_id = NULL WHERE id = ?`, id)
		return nil
	})
}

func (r Runs) read(where string, args ...any) (runs []Run, err error) {
	err = r.DB.Read(func(tx *statedb.Tx) error {
		runs = query(tx, where, args...)
		return nil
	})
	return runs, err
}

func query(tx *statedb.Tx, where string, args ...any) (runs []Run) {
	for r := range tx.Rows(`SELECT id, job, slot, slots, started, ended, status, error, session_id, output, undelivered, first_letter, last_letter, alerted
		FROM go_cron_runs WHERE `+where, args...) {
		text, number := r.ColumnText, r.ColumnInt64
		runs = append(runs, Run{number(0), text(1), r.Time(2), r.ColumnInt(3), r.Time(4), r.Time(5), text(6), text(7), text(8), text(9), text(10), number(11), number(12), r.ColumnBool(13)})
	}
	return runs
}

// Name records a run's session before that begins, so that one which is lost leads to it too.
func (r Runs) Name(run Run) error {
	return r.DB.Write(func(tx *statedb.Tx) error {
		tx.Exec(`UPDATE go_cron_runs SET session_id = ? WHERE id = ?`, run.Session, run.ID)
		return nil
	})
}
