package usage

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"hermes/internal/store/statedb"
)

func TestDaysFollowTheZoneAndNewRows(t *testing.T) {
	db, err := statedb.Open(filepath.Join(t.TempDir(), "state.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	ledger, err := Open(db)
	zone, zoneErr := time.LoadLocation("America/New_York")
	if err = errors.Join(err, zoneErr); err != nil {
		t.Fatal(err)
	}
	first := time.Date(2026, time.March, 8, 0, 0, 0, 0, zone) // which has 23 hours
	var days Days
	after := func(hours float64) (calls [2]int) {
		err := db.Write(func(tx *statedb.Tx) error {
			tx.Exec(`INSERT INTO go_usage (time, model) VALUES (?, 'm')`, first.Add(time.Duration(hours*float64(time.Hour))))
			return nil
		})
		shares, sumErr := days.Shares(ledger, first, 2)
		if err = errors.Join(err, sumErr); err != nil {
			t.Fatal(err)
		}
		for _, share := range shares {
			calls[share.Day] += share.Calls
		}
		return calls
	}
	if got, want := [][2]int{after(-0.5), after(22.5), after(23.5), after(0)}, [][2]int{{0, 0}, {1, 0}, {1, 1}, {2, 1}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
