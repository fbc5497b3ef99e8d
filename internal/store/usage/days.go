package usage

import (
	"sync"
	"time"

	"hermes/internal/store/statedb"
)

// Share is the calls of one day that have the same model, user and job. Its Name is blank.
type Share struct {
	Day              int // counted from the first that was asked for
	Model, User, Job string
	Total
}

// Merge adds other to t.
func (t *Total) Merge(other Total) {
	t.Add(other.Usage)
	t.Calls, t.Unpriced, t.Estimated = t.Calls+other.Calls, t.Unpriced+other.Unpriced, t.Estimated+other.Estimated
}

// Midnight is the start of now's day, in its zone.
func Midnight(now time.Time) time.Time {
	year, month, day := now.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, now.Location())
}

// Days remembers the sums of one ledger's days, for whoever asks again and again. Its zero value is ready.
type Days struct {
	mu    sync.Mutex
	known map[[2]int64]summedDay // by start and end
}

type summedDay struct {
	calls  string
	shares []Share
}

// Shares divides the calls of so many days from a midnight. Rows are never changed, so a day is summed
// again only if it has another number of them.
func (d *Days) Shares(l *Ledger, first time.Time, days int) (shares []Share, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.known == nil || len(d.known) > int(retention/(24*time.Hour)) {
		d.known = map[[2]int64]summedDay{}
	}
	err = l.db.Read(func(tx *statedb.Tx) error {
		for day := range days {
			start, end := first.AddDate(0, 0, day), first.AddDate(0, 0, day+1)
			key := [2]int64{start.Unix(), end.Unix()}
			if calls := tx.Text(`SELECT count(*) FROM go_usage WHERE time >= ? AND time < ?`, start, end); calls != d.known[key].calls {
				d.known[key] = summedDay{calls, sumDay(tx, start, end)}
			}
			for _, share := range d.known[key].shares {
				share.Day = day
				shares = append(shares, share)
			}
		}
		return nil
	})
	if err != nil {
		d.known = nil
	}
	return shares, err
}

func sumDay(tx *statedb.Tx, start, end time.Time) (shares []Share) {
	for row := range tx.Rows(`SELECT '', `+sums+`, model, user, job FROM go_usage WHERE time >= ? AND time < ? GROUP BY model, user, job`, start, end) {
		shares = append(shares, Share{Model: row.ColumnText(10), User: row.ColumnText(11), Job: row.ColumnText(12), Total: scanTotal(row)})
	}
	return shares
}
