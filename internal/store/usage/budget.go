package usage

import (
	"errors"
	"fmt"
	"time"

	"hermes/internal/config"
)

// ErrBudget says that a budget allows no more model calls.
var ErrBudget = errors.New("stopped by a budget")

// Admit returns an ErrBudget if account may not call model at now, whose zone sets the start of the
// day. Priced tells whether there is a price for the call, should the provider name no cost.
func (l *Ledger) Admit(budgets config.Budgets, account Account, model string, priced func() bool, now time.Time) error {
	if account.Job == "" {
		budgets.JobTokens, budgets.JobUSD = 0, 0
	}
	if !account.Member {
		budgets.MemberDailyTokens, budgets.MemberDailyUSD = 0, 0
	}
	midnight := Midnight(now)
	for _, b := range []struct {
		name, period string
		tokens       int
		usd          float64
		filter       Filter
	}{
		{"session", "in this session", budgets.SessionTokens, budgets.SessionUSD, Filter{Session: account.Session}},
		{"job", "in this run of the job", budgets.JobTokens, budgets.JobUSD, Filter{Session: account.Session}},
		{"daily", "today", budgets.DailyTokens, budgets.DailyUSD, Filter{Since: midnight}},
		{"member_daily", "by you today", budgets.MemberDailyTokens, budgets.MemberDailyUSD, Filter{Since: midnight, User: account.User}},
	} {
		if b.tokens == 0 && b.usd == 0 {
			continue
		}
		totals, err := l.Totals(b.filter, ByModel)
		if err != nil {
			return err
		}
		var spent Total
		for _, total := range totals {
			spent.Add(total.Usage)
			if b.usd > 0 && total.Name == model && total.Unpriced > 0 && !priced() {
				return fmt.Errorf("%w: budgets.%s_usd cannot be kept, since the price of %s is unknown; give it under pricing in config.yaml, or use budgets.%[2]s_tokens", ErrBudget, b.name, model)
			}
		}
		if b.tokens > 0 && spent.Tokens() >= b.tokens {
			return fmt.Errorf("%w: %d tokens were used %s, and budgets.%s_tokens is %d", ErrBudget, spent.Tokens(), b.period, b.name, b.tokens)
		}
		if b.usd > 0 && spent.Cost >= b.usd {
			return fmt.Errorf("%w: $%.4f was spent %s, and budgets.%s_usd is %g", ErrBudget, spent.Cost, b.period, b.name, b.usd)
		}
	}
	return nil
}
