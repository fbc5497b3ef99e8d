package cron

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/guard/quote"
	"hermes/internal/job/desks"
	"hermes/internal/profile"
	"hermes/internal/store/jobs"
	"hermes/internal/store/outbox"
	"hermes/internal/toolset/sendtool"
)

const (
	// lookAhead is more than the time between two calls of Serve. A slot within it gets a timer of its own.
	lookAhead = 2 * time.Second
	// retry is how soon a tick that failed is tried again, if nothing else calls for one.
	retry = time.Minute
)

var errStopping = errors.New("the gateway stopped during the run, which is not repeated")

// Service schedules the jobs of the gateway's profiles. Its zero value is ready.
type Service struct{ desks.Set }

// desk is the scheduler of one profile. While nothing is due, it costs a look at the time of jobs.json.
type desk struct {
	live   *profile.Live
	alive  *flock.Flock
	ctx    context.Context
	cancel context.CancelCauseFunc
	stale  atomic.Bool // a run has ended since the last tick

	mu      sync.Mutex
	runner  *Runner // nil until there are jobs
	seen    os.FileInfo
	next    time.Time
	timer   *time.Timer
	fault   string
	stopped bool
}

// Serve implements gateway.Service. Faults go to the log and the admins, since they stop no listener.
func (s *Service) Serve(live *profile.Live) (string, error) {
	known, ok := s.ByProfile.Load(live)
	if !ok {
		alive, err := jobs.Book{Home: live.Home}.Serve()
		if err != nil {
			return "", fmt.Errorf("cron: %w", err)
		}
		d := &desk{live: live, alive: alive}
		d.ctx, d.cancel = context.WithCancelCause(context.Background())
		s.ByProfile.Store(live, d)
		known = d
	}
	known.(*desk).look()
	return "", nil
}

func (d *desk) look() {
	d.mu.Lock()
	defer d.mu.Unlock()
	info, err := os.Stat(jobs.Book{Home: d.live.Home}.Path())
	if err != nil || d.stopped {
		return
	}
	// By the wall clock alone, which goes on while the machine sleeps.
	now := time.Now().Round(0)
	changed := d.seen == nil || !os.SameFile(info, d.seen) || !info.ModTime().Equal(d.seen.ModTime()) || info.Size() != d.seen.Size()
	if d.stale.Swap(false) || changed || !d.next.IsZero() && !d.next.After(now) {
		d.seen = info
		d.tick()
	}
	if wait := time.Until(d.next); !d.next.IsZero() && wait < lookAhead && d.timer == nil {
		d.timer = time.AfterFunc(wait, func() {
			d.mu.Lock()
			d.timer = nil
			d.mu.Unlock()
			d.look()
		})
	}
}

func (d *desk) tick() {
	p := d.live.Profile()
	defer p.Close()
	err := p.Contain(func() (err error) {
		if d.runner == nil {
			runner, err := NewRunner(d.live, func() {
				if !d.stale.Swap(true) {
					go d.look()
				}
			})
			if err != nil {
				return err
			}
			d.runner = runner
		}
		d.next, err = d.runner.tick(d.ctx, "")
		return err
	})
	if soon := time.Now().Add(retry); err != nil && (d.next.Before(time.Now()) || d.next.After(soon)) {
		d.next = soon
	}
	d.next = d.next.Round(0)
	if was := d.fault; err == nil {
		d.fault = ""
	} else if d.fault = p.Mask(err.Error()); d.fault != was {
		p.Log.Error("jobs cannot be scheduled", "logger", "cron", "error", err)
		p.Note("alerting", alert(p, p.Config.Say("⚠ Some jobs of profile %s cannot be scheduled:", "⚠ 配置 %s 的部分任务无法调度：", p.Config.Home.Profile)+
			"\n"+quote.Fence(fmt.Sprintf("%.2000s", d.fault))))
	}
}

func alert(p *profile.Profile, text string) error {
	in, out, err := p.Mail()
	if err != nil {
		return err
	}
	chats, err := sendtool.Directory{Config: p.Config, Inbox: in}.Alerts()
	for _, to := range chats {
		err = errors.Join(err, out.Post(&outbox.Letter{Address: to, Text: text}))
	}
	return err
}

// Stop starts no more runs, and cancels those that outlast ctx.
func (d *desk) Stop(ctx context.Context) {
	d.mu.Lock()
	d.stopped = true
	runner := d.runner
	d.mu.Unlock()
	_ = d.alive.Close() // nothing was written to it
	defer d.cancel(nil)
	if runner != nil {
		defer context.AfterFunc(ctx, func() { d.cancel(errStopping) })()
		runner.all.Wait()
	}
}

var _ desks.Desk = (*desk)(nil)
