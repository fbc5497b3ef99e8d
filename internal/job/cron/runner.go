package cron

import (
	"context"
	"errors"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/inbox"
	"hermes/internal/store/jobs"
)

// Runner is a scheduler at work on a profile.
type Runner struct {
	scheduler
	live  *profile.Live
	inbox *inbox.Inbox
}

// NewRunner opens what the runs need. Ended is called after each.
func NewRunner(live *profile.Live, ended func()) (*Runner, error) {
	p := live.Profile()
	defer p.Close()
	runs, runsErr := jobs.OpenRuns(p.DB)
	in, _, mailErr := p.Mail()
	r := &Runner{live: live, inbox: in}
	r.scheduler = scheduler{
		book: jobs.Book{Home: live.Home}, runs: runs, now: time.Now, ended: ended, execute: r.execute,
		end: func(job *jobs.Job, run jobs.Run) error { return r.record(job, run, nil) },
		config: func() *config.Config {
			cfg, _ := live.Config()
			return cfg
		},
	}
	return r, errors.Join(runsErr, mailErr)
}

// RunDue runs what is due now, of one job or of all, and returns those runs when they have ended.
func RunDue(ctx context.Context, live *profile.Live, only string) ([]jobs.Run, error) {
	r, err := NewRunner(live, func() {})
	if err != nil {
		return nil, err
	}
	// Every round runs the slots that found no room in the last, of those that were due at the start.
	var mu sync.Mutex
	var ids []int64
	start := time.Now()
	r.now = func() time.Time { return start }
	r.scheduler.execute = func(ctx context.Context, job *jobs.Job, run jobs.Run) {
		r.execute(ctx, job, run)
		mu.Lock()
		defer mu.Unlock()
		ids = append(ids, run.ID)
	}
	for started := -1; started != len(ids) && ctx.Err() == nil; r.all.Wait() {
		started = len(ids)
		_, err = r.tick(ctx, only)
	}
	var runs []jobs.Run
	for _, id := range ids {
		run, readErr := r.runs.Get(id)
		runs, err = append(runs, run), errors.Join(err, readErr)
	}
	return runs, err
}
