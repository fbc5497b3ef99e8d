package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a-h/templ"

	"hermes/internal/config"
	"hermes/internal/store/jobs"
	"hermes/internal/store/people"
	"hermes/internal/store/usage"
	"hermes/internal/turn"
)

const (
	usualDays = 30
	maxDays   = 366
	maxGauges = 6
	maxRows   = 12 // of a table; the rest are summed in one
)

// shares divides a profile's calls of so many days, today the last. Days are the profile's own, as for its budgets.
func (s *Server) shares(d *desk, days int) ([]usage.Share, error) {
	stores, err := d.open()
	if err != nil {
		return nil, err
	}
	sums, _ := s.days.LoadOrStore(d.home, &usage.Days{})
	return sums.(*usage.Days).Shares(stores.Usage, usage.Midnight(time.Now().In(d.cfg.Location())).AddDate(0, 0, 1-days), days)
}

// sumAhead readies the Usage page, whose first sums take long on a busy profile.
func (s *Server) sumAhead(homes []config.Home) {
	for _, home := range homes {
		if d := s.desk(home); d.cfg != nil {
			_, _ = s.shares(d, usualDays) // the page reports what fails
			d.close()
		}
	}
}

// spending is the Usage page.
type spending struct {
	total                         usage.Total
	days                          []usage.Total
	models, profiles, users, jobs totals
	limits                        config.Budgets // of the one profile shown, if it is one
	gauges                        []gauge
	problems                      []string
}

type totals map[string]usage.Total

func (t totals) add(name string, more usage.Total) {
	if total := t[name]; name != "" {
		total.Merge(more)
		total.Name = name
		t[name] = total
	}
}

// largest lists them by tokens, with the smallest as one.
func (t totals) largest(others string) []usage.Total {
	list := slices.SortedFunc(maps.Values(t), func(a, b usage.Total) int { return cmp.Or(b.Tokens()-a.Tokens(), cmp.Compare(a.Name, b.Name)) })
	if len(list) <= maxRows {
		return list
	}
	rest := usage.Total{Name: others}
	for _, total := range list[maxRows-1:] {
		rest.Merge(total)
	}
	return append(list[:maxRows-1], rest)
}

// gauge is today's use of a budget.
type gauge struct {
	who         string
	used, limit float64
	format      func(float64) string
}

func gaugesOf(who string, today usage.Total, tokens int, usd float64) []gauge {
	return slices.DeleteFunc([]gauge{{who, today.Cost, usd, dollars}, {who, float64(today.Tokens()), float64(tokens), brief}}, func(g gauge) bool { return g.limit == 0 })
}

func (g gauge) tone() string {
	if g.used >= g.limit {
		return "bad"
	} else if g.used >= 0.8*g.limit {
		return "warn"
	}
	return "info"
}

func (v *visit) usageDays() int { return int(min(cmp.Or(v.number("days"), usualDays), maxDays)) }

func (v *visit) usage() (templ.Component, error) {
	days, homes := v.usageDays(), v.homes
	s := spending{days: make([]usage.Total, days), models: totals{}, profiles: totals{}, users: totals{}, jobs: totals{}}
	if v.query("only") != "" || len(homes) == 1 {
		homes, s.limits = []config.Home{v.home}, v.cfg.Budgets
	}
	for day := range s.days {
		s.days[day].Name = time.Now().In(v.cfg.Location()).AddDate(0, 0, day+1-days).Format(time.DateOnly)
	}
	var mu sync.Mutex
	v.everyDesk(homes, func(_ int, d *desk) {
		var shares []usage.Share
		err := d.problem
		if d.cfg != nil {
			shares, err = v.server.shares(d, days)
		}
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			s.problems = append(s.problems, d.home.Profile+": "+d.mask(err.Error()))
		} else {
			s.add(d, shares, len(homes) > 1)
		}
	})
	slices.SortFunc(s.gauges, func(a, b gauge) int {
		return cmp.Or(cmp.Compare(b.used/b.limit, a.used/a.limit), cmp.Compare(a.who, b.who))
	})
	return v.usagePage(s), nil
}

func (s *spending) add(d *desk, shares []usage.Share, several bool) {
	names := map[string]string{}
	list, _ := jobs.Book{Home: d.home}.List() // without it, jobs go by their ids
	for _, job := range list {
		names[job.ID] = d.mask(job.Title())
	}
	var today usage.Total
	people := totals{}
	for _, share := range shares {
		job := cmp.Or(names[share.Job], share.Job)
		if job != "" && several {
			job += " · " + d.home.Profile
		}
		s.total.Merge(share.Total)
		s.days[share.Day].Merge(share.Total)
		s.models.add(share.Model, share.Total)
		s.profiles.add(d.home.Profile, share.Total)
		s.users.add(share.User, share.Total)
		s.jobs.add(job, share.Total)
		if share.Day == len(s.days)-1 {
			today.Merge(share.Total)
			people.add(share.User, share.Total)
		}
	}
	budgets := d.cfg.Budgets
	s.gauges = append(s.gauges, gaugesOf(d.home.Profile, today, budgets.DailyTokens, budgets.DailyUSD)...)
	for user, total := range people {
		if isMember(d.cfg, user) {
			s.gauges = append(s.gauges, gaugesOf(user+" · "+d.home.Profile, total, budgets.MemberDailyTokens, budgets.MemberDailyUSD)...)
		}
	}
}

// isMember knows only those in chat, since the ledger keeps no roles.
func isMember(cfg *config.Config, user string) bool {
	at := strings.LastIndexByte(user, '@')
	if at < 0 || !slices.Contains(config.ChatPlatforms(), user[at+1:]) {
		return false
	}
	role, _, err := people.Standing(cfg, user[at+1:], user[:at])
	return err == nil && role != turn.Admin
}

func cachedShare(t usage.Total) float64 {
	return float64(t.CacheRead) / float64(max(1, t.Input+t.CacheWrite+t.CacheRead))
}
