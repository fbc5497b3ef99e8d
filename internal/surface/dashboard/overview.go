package dashboard

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/a-h/templ"

	"hermes/internal/config"
	"hermes/internal/llm/provider"
	"hermes/internal/profile"
	"hermes/internal/store/jobs"
	"hermes/internal/store/pause"
	"hermes/internal/store/presence"
	"hermes/internal/store/session"
	"hermes/internal/store/usage"
	"hermes/internal/turn"
)

// glance is how one profile stands.
type glance struct {
	name, model, host string
	problems          []string
	served, paused    bool
	platforms         []platformState
	turns             int
	waiting           []turn.Waiting
	failed            []jobs.Overview
	today             usage.Total
	budgets           config.Budgets
}

type platformState struct{ name, state, detail string }

// fleet is how they all stand.
type fleet struct {
	profiles               []glance
	turns, waiting, failed int
	today                  usage.Total
	paused                 bool // by the switch for all
}

func (v *visit) overview() (templ.Component, error) {
	all := fleet{profiles: make([]glance, len(v.homes)), paused: pause.ForAll(v.home)}
	v.everyDesk(v.homes, func(i int, d *desk) { all.profiles[i] = v.glanceAt(d) })
	for _, g := range all.profiles {
		all.turns, all.waiting, all.failed = all.turns+g.turns, all.waiting+len(g.waiting), all.failed+len(g.failed)
		all.today.Merge(g.today)
	}
	v.server.summing.Do(func() { go v.server.sumAhead(v.homes) })
	return v.overviewPage(all), nil
}

func (v *visit) glanceAt(d *desk) glance {
	g := glance{name: d.home.Profile, paused: pause.Check(d.home) != nil}
	note := func(err error) {
		if err != nil && !slices.Contains(g.problems, d.mask(err.Error())) {
			g.problems = append(g.problems, d.mask(err.Error()))
		}
	}
	status, err := presence.ReadStatus(d.home)
	g.served, g.turns, g.waiting = err == nil, int(status.Turns), status.Waiting
	v.server.mu.Lock()
	if live := v.server.lives[d.home]; live != nil {
		g.turns, g.waiting = g.turns+int(live.Turns.Running.Load()), append(g.waiting, live.Waiting()...)
	}
	v.server.mu.Unlock()
	if note(d.problem); d.cfg == nil {
		return g
	}
	for _, problem := range []string{status.Problem, status.APIProblem} {
		if problem != "" && d.problem == nil {
			note(errors.New(problem))
		}
	}
	endpoint, err := provider.Choose(d.cfg, provider.Choice{})
	if g.model, g.host, g.budgets = endpoint.Model, d.cfg.HostLabel(), d.cfg.Budgets; !errors.Is(err, provider.ErrNotConfigured) {
		note(err)
	}
	g.platforms = platformsOf(d.cfg, status)
	stores, err := d.open()
	if note(err); err != nil {
		return g
	}
	shares, err := v.server.shares(d, 1)
	for _, share := range shares {
		g.today.Merge(share.Total)
	}
	note(err)
	g.failed, err = failedJobs(d, stores)
	note(err)
	return g
}

func failedJobs(d *desk, stores *profile.Stores) (failed []jobs.Overview, _ error) {
	list, err := jobs.Book{Home: d.home}.List()
	if len(list) == 0 {
		return nil, err
	}
	overviews, err := profile.JobDesk{Config: d.cfg, Stores: stores}.Overviews(list...)
	for _, o := range overviews {
		if o.Name, o.Error = d.mask(o.Name), d.mask(o.Error); (jobs.Run{Status: o.Status}).Bad() {
			failed = append(failed, o)
		}
	}
	return failed, err
}

// platformsOf joins those that are set up with what the gateway says of them.
func platformsOf(cfg *config.Config, status presence.Status) (states []platformState) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(cfg.Platforms.InUse(), maps.Keys(status.Platforms))))) {
		states = append(states, platformState{name, cmp.Or(status.Platforms[name].State, "offline"), status.Platforms[name].Error})
	}
	listeners := platformState{state: "offline", detail: cmp.Or(status.APIProblem, status.Address)}
	if status.APIProblem != "" {
		listeners.state = "failing"
	} else if status.Address != "" {
		listeners.state = "ok"
	}
	if listeners.name = "api"; cfg.Platforms.APIServer.On() {
		states = append(states, listeners)
	}
	if listeners.name = "webhook"; cfg.Platforms.Webhook.Enabled {
		states = append(states, listeners)
	}
	return states
}

func (v *visit) switchPause() (outcome, error) {
	on := v.field("on") == "true"
	reply, err := profile.Pause(v.home, on, v.field("all") == "true", v.server.caller())
	if v.zh {
		reply = map[bool]string{true: "已暂停无人值守的工作，仍会回复成员。", false: "已恢复。"}[on]
	}
	return outcome{notice: reply}, err
}

// waitingAt is where an approval can be answered, or else looked into.
func waitingAt(profile string, w turn.Waiting) string {
	if w.Surface == surface {
		return linkIn(profile, "/chat", "session", w.Session)
	}
	return linkIn(profile, under("/sessions", w.Session), "message", id64(session.Newest))
}
