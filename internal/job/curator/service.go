// Package curator makes the passes of store/curation for the gateway's profiles, when they are due and nobody is talking.
package curator

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"hermes/internal/guard/quote"
	"hermes/internal/profile"
	"hermes/internal/store/curation"
	"hermes/internal/store/pause"
	"hermes/internal/store/skills"
)

// lookEvery is how often the clock is looked at. An edit of the state is seen at the next tick.
const lookEvery = time.Minute

// Service is a service of the gateway. Its zero value is ready.
type Service struct{ desks sync.Map }

type desk struct {
	ctx    context.Context
	cancel context.CancelFunc

	// Held during a look, and so during a pass.
	mu       sync.Mutex
	lookedAt time.Time
	edited   time.Time
	fault    string
}

// Serve implements gateway.Service.
func (s *Service) Serve(live *profile.Live) (string, error) {
	known, ok := s.desks.Load(live)
	if !ok {
		d := &desk{}
		d.ctx, d.cancel = context.WithCancel(context.Background())
		known, _ = s.desks.LoadOrStore(live, d)
	}
	d := known.(*desk)
	if !d.mu.TryLock() {
		return "", nil
	}
	cfg, _ := live.Config()
	var edited time.Time
	if info, err := os.Stat(curation.Curator{Config: cfg}.StatePath()); err == nil {
		edited = info.ModTime()
	}
	if d.ctx.Err() != nil || edited.Equal(d.edited) && time.Since(d.lookedAt) < lookEvery || pause.Check(live.Home) != nil {
		d.mu.Unlock()
		return "", nil
	}
	d.lookedAt, d.edited = time.Now(), edited
	go func() {
		defer d.mu.Unlock()
		p := live.Profile()
		defer p.Close()
		err := p.Contain(func() error { return look(d.ctx, p) })
		if err == nil || d.ctx.Err() != nil || errors.Is(err, pause.ErrPaused) || errors.Is(err, curation.ErrBusy) {
			d.fault = ""
		} else if d.fault != err.Error() {
			d.fault = err.Error()
			p.Log.Error("the curator failed", "logger", "curator", "error", err)
			p.Note("alerting", p.Alert(p.Config.Say("⚠ The curator of profile %s failed:", "⚠ 配置 %s 的技能整理失败：", live.Home.Profile)+"\n"+quote.Fence(d.fault)))
		}
	}()
	return "", nil
}

func look(ctx context.Context, p *profile.Profile) error {
	c, settings := p.Curator(), p.Config.Curator
	state, err := c.State()
	options := curation.Options{Consolidate: settings.Consolidate}
	switch next := c.Next(state); {
	case err != nil:
		return err
	case state.Requested != nil:
		options = *state.Requested
		if err := c.Update(func(state *curation.State) { state.Requested = nil }); err != nil {
			return err
		}
	case !settings.Enabled || state.Paused || time.Now().Before(next):
		return nil
	case next.IsZero():
		return c.Update(func(state *curation.State) { state.LastRun = skills.Now() })
	default:
		if last, err := p.Sessions.LastSaid(); err != nil || time.Since(last).Hours() < settings.MinIdleHours {
			return err
		}
	}
	report, err := c.Run(ctx, options)
	p.Log.Info("the curator made a pass", "logger", "curator", "summary", report.Summary(), "report", report.Path)
	if archived := report.In(skills.Archived); len(archived) > 0 && !options.DryRun {
		p.Note("alerting", p.Alert(p.Config.Say("The curator of profile %s archived unused skills: %s. `/curator restore NAME` brings one back.",
			"配置 %s 已归档长期未用的技能：%s。`/curator restore NAME` 可恢复。", p.Config.Home.Profile, quote.Literal(quote.OneLine(strings.Join(archived, ", "), 2000)))))
	}
	return err
}

func (d *desk) stop() {
	d.cancel()
	d.mu.Lock() // once a pass has ended
	defer d.mu.Unlock()
}

// Drop implements gateway.Service.
func (s *Service) Drop(live *profile.Live) {
	if known, ok := s.desks.LoadAndDelete(live); ok {
		known.(*desk).stop()
	}
}

// Shutdown implements gateway.Service. A pass can end after any skill, so it is not waited out.
func (s *Service) Shutdown(context.Context) {
	for _, known := range s.desks.Range {
		known.(*desk).stop()
	}
}
