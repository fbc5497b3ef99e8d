// Package cron runs a profile's scheduled jobs: each slot once, or with a record of why not.
package cron

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/config"
	"hermes/internal/store/jobs"
	"hermes/internal/store/pause"
	"hermes/internal/store/statedb"
)

// completedKept is how long a job that has completed stays in the list.
const completedKept = 30 * 24 * time.Hour

// scheduler decides which slots run. Any number may serve one profile, in any processes.
type scheduler struct {
	book   jobs.Book
	runs   jobs.Runs
	config func() *config.Config
	now    func() time.Time
	// execute does a run that has been claimed, and end records one that was never started, or was lost.
	execute func(ctx context.Context, job *jobs.Job, run jobs.Run)
	end     func(job *jobs.Job, run jobs.Run) error
	ended   func() // called when a run is over, so that a slot which waited can start

	running atomic.Int64
	all     sync.WaitGroup
}

// launch is a claimed run, and the lock that shows that it is alive.
type launch struct {
	job  *jobs.Job
	run  jobs.Run
	lock *flock.Flock
}

// tick starts what is due, of one job or of all, and returns when there is next something to do.
func (s *scheduler) tick(ctx context.Context, only string) (next time.Time, err error) {
	var launches []launch
	var faults error
	cfg, paused := s.config(), pause.Check(s.book.Home)
	err = s.book.Update(func(list *[]*jobs.Job) error {
		now := s.now()
		*list = slices.DeleteFunc(*list, func(job *jobs.Job) bool {
			return job.State == jobs.Completed && job.Broken == nil && !job.LastRun.IsZero() && now.Sub(job.LastRun.Time) > completedKept && job.Requested.IsZero()
		})
		for _, job := range *list {
			if only != "" && job.ID != only {
				continue
			}
			room := int(s.running.Load())+len(launches) < cfg.Cron.MaxParallelJobs
			started, wake, err := s.visit(job, cfg, now, paused, room)
			if started != nil {
				launches = append(launches, *started)
			}
			if err != nil {
				faults = errors.Join(faults, fmt.Errorf("job %s: %w", job.Title(), err))
			}
			if !wake.IsZero() && (next.IsZero() || wake.Before(next)) {
				next = wake
			}
		}
		return nil
	})
	// A claim holds even if the file could not be saved.
	for _, l := range launches {
		s.running.Add(1)
		s.all.Go(func() {
			defer s.ended()
			defer s.running.Add(-1)
			defer l.lock.Close()
			s.execute(ctx, l.job, l.run)
		})
	}
	return next, errors.Join(err, faults)
}

// busyCheck is how often to look again at a run of another process, or at a slot that waits.
const busyCheck = 5 * time.Second

// visit brings one job up to now.
func (s *scheduler) visit(job *jobs.Job, cfg *config.Config, now time.Time, paused error, room bool) (_ *launch, wake time.Time, err error) {
	if job.Broken != nil {
		return nil, wake, job.Broken
	}
	if job.Active() && job.Zone == "" { // from now on it keeps this one, wherever the machine moves
		job.Zone = jobs.Text(jobs.ZoneName(cfg))
	}
	if job.Active() && job.Unplanned() {
		if err := job.Plan(now); err != nil {
			return nil, wake, err
		}
	}
	upcoming := func() time.Time {
		if !job.Active() {
			return time.Time{}
		}
		return job.NextRun.Time
	}
	due := job.Active() && !job.NextRun.After(now)
	if !due && job.Requested.IsZero() && job.RunID == 0 {
		return nil, upcoming(), nil
	}
	lock, err := s.lock(job)
	if lock == nil {
		return nil, now.Add(busyCheck), err
	}
	run, err := s.advance(job, now, due, paused, room)
	if run == nil {
		err = errors.Join(err, lock.Close())
	}
	if wake = upcoming(); !job.Requested.IsZero() || !wake.IsZero() && !wake.After(now) {
		wake = now.Add(busyCheck)
	}
	if run == nil {
		return nil, wake, err
	}
	copied := *job
	return &launch{&copied, *run, lock}, wake, err
}

// lock returns nil while some process runs the job. The kernel lifts it if that dies.
func (s *scheduler) lock(job *jobs.Job) (*flock.Flock, error) {
	if err := os.MkdirAll(s.book.Home.Path("cron", ".locks"), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(s.book.Home.Path("cron", ".locks", job.ID))
	if held, err := lock.TryLock(); !held {
		return nil, err
	}
	return lock, nil
}

// advance deals with the slots of a job that nobody is running, and returns the run to start, if any.
func (s *scheduler) advance(job *jobs.Job, now time.Time, due bool, paused error, room bool) (*jobs.Run, error) {
	if err := s.settle(job); err != nil {
		return nil, err
	}
	once := job.Schedule.Kind == jobs.Once
	switch {
	case due && (paused == nil && room || paused != nil && !once): // a reminder waits for the end of a pause
		return s.takeSlot(job, now, paused)
	case !job.Requested.IsZero() && paused == nil && room:
		run, err := s.claim(job, job.Requested.Time, 1, now)
		if err == nil {
			job.Requested = jobs.Stamp{}
		}
		return run, err
	}
	return nil, nil
}

// takeSlot runs the last slot that is due, if it is not too late for that, and records the others.
func (s *scheduler) takeSlot(job *jobs.Job, now time.Time, paused error) (run *jobs.Run, err error) {
	clock, err := job.Clock()
	if err != nil {
		return nil, err
	}
	first, last, passed := job.NextRun.Time, job.NextRun.Time, 1
	for slot := clock.Next(first); !slot.IsZero() && !slot.After(now); slot = clock.Next(slot) {
		last, passed = slot, passed+1
	}
	runs := paused == nil && (job.Schedule.Kind == jobs.Once || now.Sub(last) <= clock.Grace(last))
	if runs {
		passed--
	}
	if passed > 0 {
		skipped, err := s.claim(job, first, passed, now)
		if err == nil && skipped == nil { // an earlier tick got this far, and could not save the file
			return nil, s.skipRecorded(job, clock)
		} else if err != nil {
			return nil, err
		}
		skipped.Status, skipped.Error = jobs.Missed, fmt.Sprintf("%d slots from %s were not run in time: no scheduler was alive, or other runs were in the way",
			passed, first.Format("2006-01-02 15:04 -07:00"))
		if paused != nil {
			skipped.Status, skipped.Error = jobs.Stopped, paused.Error()
		}
		if err := errors.Join(s.end(job, *skipped), s.settle(job)); err != nil {
			return nil, err
		}
	}
	if runs {
		if run, err = s.claim(job, last, 1, now); err != nil {
			return nil, err
		}
		if job.Repeat.Completed++; run == nil {
			err = s.settle(job)
		}
	}
	return run, errors.Join(err, job.Plan(last))
}

// skipRecorded moves a job past the slots of the run that it has just failed to claim.
func (s *scheduler) skipRecorded(job *jobs.Job, clock jobs.Clock) error {
	run, err := s.runs.Get(job.RunID)
	last := job.NextRun.Time
	for range run.Slots - 1 {
		last = clock.Next(last)
	}
	if err != nil {
		return err
	}
	return errors.Join(s.settle(job), job.Plan(last))
}

// claim returns nil if the slot was claimed before.
func (s *scheduler) claim(job *jobs.Job, slot time.Time, slots int, now time.Time) (*jobs.Run, error) {
	run := &jobs.Run{Job: job.ID, Slot: slot, Slots: slots, Started: now}
	var won bool
	err := s.runs.DB.Write(func(tx *statedb.Tx) error {
		won = jobs.Claim(tx, run)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if job.RunID = run.ID; !won {
		return nil, nil
	}
	return run, nil
}

// settle copies how the job's last run ended into its entry. Nobody is running it, so one that has no end was lost.
func (s *scheduler) settle(job *jobs.Job) error {
	if job.RunID == 0 {
		return nil
	}
	run, err := s.runs.Get(job.RunID)
	if err == nil && run.Status == jobs.Running {
		run.Status, run.Error = jobs.Failed, "its scheduler died during the run, which is not repeated; `hermes audit` shows how far it got"
		err = s.end(job, run)
	}
	if err != nil {
		return err
	}
	if job.RunID = 0; run.ID != 0 {
		job.LastRun.Time, job.LastError, job.DeliveryError = run.Started, jobs.Text(run.Error), jobs.Text(run.Undelivered)
		job.LastStatus = map[bool]jobs.Text{true: jobs.OK, false: jobs.Failed}[run.Status == jobs.OK]
	}
	return nil
}
