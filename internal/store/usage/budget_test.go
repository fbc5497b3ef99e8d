package usage

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/session"
	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

func TestEachBudgetCoversItsOwnCalls(t *testing.T) {
	db, err := statedb.Open(filepath.Join(t.TempDir(), "state.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_, sessionsErr := session.Open(db)
	ledger, err := Open(db)
	if err := errors.Join(sessionsErr, err); err != nil {
		t.Fatal(err)
	}
	run, before := Account{Session: "run1", Job: "nightly"}, time.Now()
	for _, own := range []string{"run1", "its sub-agent"} {
		ledger.Record(Call{Account: run, Own: own, Model: "m", Usage: turn.Usage{Input: 40, CacheRead: 10, Cost: 0.5}, PricedBy: ByConfig})
	}
	for _, c := range []struct {
		budgets config.Budgets
		account Account
		now     time.Time
		want    string
	}{
		{config.Budgets{JobTokens: 100}, run, before, "budgets.job_tokens"},
		{config.Budgets{JobUSD: 1}, run, before, "budgets.job_usd"},
		{config.Budgets{JobTokens: 101, JobUSD: 1.01}, run, before, ""},
		{config.Budgets{JobTokens: 100}, Account{Session: "run2", Job: "nightly"}, before, ""},
		{config.Budgets{JobTokens: 100}, Account{Session: "run1"}, before, ""},
		{config.Budgets{DailyTokens: 100}, Account{Session: "other"}, before, "budgets.daily_tokens"},
		{config.Budgets{DailyTokens: 100}, run, before.AddDate(0, 0, 2), ""},
	} {
		err := ledger.Admit(c.budgets, c.account, "m", func() bool { return true }, c.now)
		if errors.Is(err, ErrBudget) != (c.want != "") || err != nil && (c.want == "" || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v for %+v: got %v, want %q", c.budgets, c.account, err, c.want)
		}
	}
}
