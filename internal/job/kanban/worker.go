package kanban

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/kanban"
	"hermes/internal/store/pause"
	"hermes/internal/store/people"
	"hermes/internal/tool"
	"hermes/internal/toolset/kanbantool"
	"hermes/internal/turn"
)

//go:embed worker.md
var instructions string

const (
	surface = "kanban"
	// checkEvery is how soon a worker in the middle of a call is stopped, once its task is taken from it.
	checkEvery = time.Second
	renewEvery = time.Minute
	callsKept  = 20
)

var errNoVerdict = errors.New("the worker ended without calling kanban_complete or kanban_block")

// attempt is one run of a task.
type attempt struct {
	*kanban.Lease
	live *profile.Live
	env  func(config.Home) config.Env
}

// run makes the attempt, and leaves the task in the state that it calls for.
func (a attempt) run(ctx context.Context, p *profile.Profile) error {
	defer a.Close()
	limit := cmp.Or(time.Duration(a.Task.MaxRuntime)*time.Second, p.Config.Kanban.MaxRuntime.Duration())
	tooLong := fmt.Errorf("it reached its time limit of %s", limit)
	timed, cancel := context.WithTimeoutCause(ctx, limit, tooLong)
	defer cancel()
	var outcome profile.Outcome
	err := p.Contain(func() (err error) {
		outcome, err = a.work(timed, p, limit)
		return err
	})
	failure := kanban.Failure{Outcome: "failed", Done: p.Mask(account(outcome)), Limit: p.Config.Kanban.FailureLimit, Wait: p.Config.Kanban.RetryAfter.Duration()}
	switch {
	case errors.Is(a.Check(), kanban.ErrLeaseLost):
		return nil
	case ctx.Err() != nil:
		return a.Release("its dispatcher was stopped", failure.Done)
	case errors.Is(err, pause.ErrPaused):
		return a.Release(pause.ErrPaused.Error(), failure.Done)
	case timed.Err() != nil:
		failure.Outcome, err = "timed_out", tooLong
	case err == nil:
		failure.Wait, err = 0, errNoVerdict
	}
	failure.Error = fmt.Sprintf("%.2000s", p.Mask(err.Error()))
	return a.Fail(failure)
}

// account is for whoever goes on with the task without its session.
func account(outcome profile.Outcome) string {
	var lines []string
	for _, call := range outcome.Calls[max(0, len(outcome.Calls)-callsKept):] {
		lines = append(lines, fmt.Sprintf("called %s %.150s: %.100s", call.Name, call.Summary, cmp.Or(call.Failure, "ok")))
	}
	return strings.TrimSpace(fmt.Sprintf("%.1000s\n%s", outcome.Reply, strings.Join(lines, "\n")))
}

func (a attempt) work(ctx context.Context, p *profile.Profile, limit time.Duration) (none profile.Outcome, _ error) {
	authors, admin, err := a.authors()
	if err != nil {
		return none, err
	}
	ctx, stop := context.WithCancel(ctx)
	var keeping sync.WaitGroup
	defer keeping.Wait()
	defer stop()
	keeping.Go(func() { keep(ctx, a.Lease, stop) })
	opening := profile.Opening{
		Surface: surface, Job: a.Task.ID, Task: a.Task.ID, Session: a.Task.Session, Skills: a.Task.Skills, Without: []string{kanbantool.Toolset},
		Model: config.OtherModel{Provider: a.Task.Provider, Model: a.Task.Model},
	}
	start := func(dir string, extra ...tool.Tool) (*profile.Errand, error) {
		opening.Workdir, opening.Extra = dir, extra
		return a.live.StartErrand(ctx, opening, authors, limit+time.Minute, strings.TrimSpace(instructions)) // ctx ends first
	}
	var dir string
	if admin {
		if dir, err = a.prepareFolder(ctx, p, start); err != nil {
			return none, fmt.Errorf("its workspace: %w", err)
		}
		defer func() { p.Note("tidying a task's folder", a.tidyFolder(context.WithoutCancel(ctx), p)) }()
	} else if a.Task.WorkspaceKind != kanban.Scratch {
		return none, errors.New("one of its authors is a member, whose tasks run only in that member's own workspace")
	}
	errand, err := start(dir, kanbantool.ForWorker(p.Config, p.Mask, a.Lease, stop)...)
	if err != nil {
		return none, err
	}
	defer func() { p.Note("closing a task's session", errand.Close()) }()
	errand.While(func() error {
		_, still, err := a.authors()
		if err == nil && admin && !still {
			err = errors.New("its author is no longer an admin")
		}
		return cmp.Or(a.Check(), err)
	})
	return errand.Ask(a.Briefing())
}

// authors returns the task's as they stand now, and whether all are admins.
func (a attempt) authors() (_ []people.Author, admin bool, _ error) {
	cfg, _ := a.live.Config()
	authors, err := a.Task.Admit(cfg, a.settingsOf)
	for _, author := range authors {
		if caller, err := author.Caller(cfg); err != nil || caller.Role != turn.Admin {
			return authors, false, err
		}
	}
	return authors, err == nil, err
}

// settingsOf reads another profile's as its own gateway does.
func (a attempt) settingsOf(name string) (*config.Config, error) {
	home, err := config.Profiles{Root: a.live.Home.Root}.Find(name)
	if err != nil {
		return nil, err
	}
	if cfg, err := config.LoadUnattended(home, a.env(home)); err == nil {
		return cfg, nil
	}
	return config.LoadLastGood(home, a.env(home))
}

// keep renews a lease, and stops the work if it is lost.
func keep(ctx context.Context, lease *kanban.Lease, stop func()) {
	for ticks, renewed := time.Tick(checkEvery), time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if errors.Is(lease.Check(), kanban.ErrLeaseLost) {
			stop()
		} else if time.Since(renewed) > renewEvery && lease.Renew("") == nil {
			renewed = time.Now()
		}
	}
}
