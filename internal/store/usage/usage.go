// Package usage keeps a row for every model call, and holds spending to its budgets.
package usage

import (
	"time"

	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

// Account is who pays for a call.
type Account struct {
	Session   string // for a sub-agent, the session that started it
	User, Job string
	Member    bool // the user is held to the members' daily budget
}

// Where a cost came from.
const (
	ByProvider  = "provider"
	ByCatalogue = "catalogue"
	ByConfig    = "config"
)

// Call is one attempt at a model.
type Call struct {
	Account
	Own                      string // the session that made it
	Task                     string // blank for the main loop
	Provider, Model, BaseURL string
	Usage                    turn.Usage
	Estimated                bool   // the server reported no tokens
	PricedBy                 string // blank when the cost is unknown
}

// retention is long enough to compare a month with the same month a year before.
const retention = 400 * 24 * time.Hour

// Ledger is one profile's model calls. Its rows outlive their sessions, so that deleting one lifts no budget.
type Ledger struct{ db *statedb.DB }

// Open prepares db for the ledger.
func Open(db *statedb.DB) (*Ledger, error) {
	return &Ledger{db}, db.Migrate("usage", statedb.Script(`CREATE TABLE go_usage (
			time REAL NOT NULL, session_id TEXT, user TEXT, job TEXT, task TEXT, provider TEXT, model TEXT,
			input_tokens INTEGER, output_tokens INTEGER, cache_read_tokens INTEGER, cache_write_tokens INTEGER,
			reasoning_tokens INTEGER, estimated INTEGER, cost_usd REAL, priced_by TEXT);
		CREATE INDEX go_usage_time ON go_usage (time);
		CREATE INDEX go_usage_session ON go_usage (session_id);
		CREATE TABLE go_catalogue (model TEXT PRIMARY KEY, listing TEXT, time REAL NOT NULL) WITHOUT ROWID`))
}

// Record adds a call to the ledger and to its session's totals, in the database's next commit.
func (l *Ledger) Record(c Call) {
	now, u := time.Now(), c.Usage
	l.db.Queue(func(tx *statedb.Tx) {
		tx.Exec(`INSERT INTO go_usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, iif(?15 IS NULL, NULL, ?14), ?15)`, now, c.Session, c.User, c.Job,
			c.Task, c.Provider, c.Model, u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Reasoning, c.Estimated, u.Cost, c.PricedBy)
		if tx.LastID()%1000 == 0 {
			tx.Exec(`DELETE FROM go_usage WHERE time < ?`, now.Add(-retention))
		}
		tx.Exec(`UPDATE sessions SET api_call_count = coalesce(api_call_count, 0) + 1,
			input_tokens = input_tokens + ?1, output_tokens = output_tokens + ?2, cache_read_tokens = cache_read_tokens + ?3,
			cache_write_tokens = cache_write_tokens + ?4, reasoning_tokens = reasoning_tokens + ?5,
			estimated_cost_usd = iif(?6 IS NULL, estimated_cost_usd, coalesce(estimated_cost_usd, 0) + ?7),
			billing_provider = ?8, billing_base_url = ?9 WHERE id = ?10`,
			u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Reasoning, c.PricedBy, u.Cost, c.Provider, c.BaseURL, c.Own)
	})
}

// Total sums some calls. Its Cost leaves out the Unpriced ones.
type Total struct {
	Name string `json:"name,omitempty"`
	turn.Usage
	Calls     int `json:"calls"`
	Unpriced  int `json:"unpriced_calls"`
	Estimated int `json:"estimated_calls"`
}

// Group is a way to divide calls, as SQL.
type Group string

const (
	All       Group = `''`
	ByDay     Group = `date(time + ?3, 'unixepoch')`
	BySession Group = `session_id`
	ByUser    Group = `user`
	ByJob     Group = `job`
	ByModel   Group = `model`
	ByTask    Group = `coalesce(task, 'conversation')`
)

// Filter selects the calls of a session, or else those since a time, whose zone is that of ByDay.
type Filter struct {
	Session string
	Since   time.Time
	User    string // if set, only this one's
}

// Totals sums the calls in each group, the largest first. Calls that belong to no group are left out.
func (l *Ledger) Totals(filter Filter, group Group) (totals []Total, err error) {
	where := `time >= ?2`
	if filter.Session != "" {
		where = `session_id = ?1`
	}
	if filter.User != "" {
		where += ` AND user = ?4`
	}
	_, offset := filter.Since.Zone()
	err = l.db.Read(func(tx *statedb.Tx) error {
		for row := range tx.Rows(`SELECT `+string(group)+` AS name, `+sums+`, ?3, ?4
			FROM go_usage WHERE `+where+` AND name IS NOT NULL GROUP BY name
			ORDER BY sum(input_tokens + output_tokens + cache_read_tokens + cache_write_tokens) DESC`, filter.Session, filter.Since, offset, filter.User) {
			totals = append(totals, scanTotal(row))
		}
		return nil
	})
	return totals, err
}

const sums = `sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens),
	sum(reasoning_tokens), sum(cost_usd), count(*), sum(cost_usd IS NULL), sum(estimated)`

// scanTotal reads a name, and then sums.
func scanTotal(row statedb.Row) Total {
	n := row.ColumnInt
	return Total{row.ColumnText(0), turn.Usage{Input: n(1), Output: n(2), CacheRead: n(3), CacheWrite: n(4), Reasoning: n(5), Cost: row.ColumnFloat(6)}, n(7), n(8), n(9)}
}

const catalogueLife = time.Hour

// Recall returns what Keep was given for a model a short while ago, or "".
func (l *Ledger) Recall(model string) (listing string) {
	_ = l.db.Read(func(tx *statedb.Tx) error { // the server can always be asked instead
		listing = tx.Text(`SELECT listing FROM go_catalogue WHERE model = ? AND time > ?`, model, time.Now().Add(-catalogueLife))
		return nil
	})
	return listing
}

// Keep notes what a server's catalogue says of a model.
func (l *Ledger) Keep(model, listing string) {
	l.db.Queue(func(tx *statedb.Tx) {
		tx.Exec(`REPLACE INTO go_catalogue VALUES (?, ?, ?)`, model, listing, time.Now())
	})
}
