package browsertool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"hermes/internal/tool"
	"hermes/internal/tool/cdp"
	"hermes/internal/tool/fetch"
	"hermes/internal/turn"
)

// startLimit is for a browser to start, on a small machine that is busy.
const startLimit = time.Minute

// seat holds one caller's browser in one conversation, for as long as it is used.
type seat struct {
	mu       sync.Mutex
	browser  *browser // nil until it is wanted, and after it has been closed
	settings string   // that it was opened under
	free     func()
	idle     *time.Timer
	used     time.Time
	lastRef  int
}

// Close implements io.Closer.
func (s *seat) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop()
	return nil
}

func (s *seat) drop() {
	if s.browser != nil {
		s.idle.Stop()
		s.browser.close()
		s.free()
		s.browser, s.lastRef = nil, s.browser.refs.last
	}
}

// use runs one call on the caller's browser, which only a call that opens may start.
func (t toolset) use(ctx context.Context, env *tool.Env, opens bool, limit time.Duration, act func(context.Context, *browser, *result) error) (any, error) {
	guard, err := fetch.GuardFor(t.cfg, env.Caller)
	if err != nil {
		return nil, err
	}
	s := env.Keep("browser", func() io.Closer { return &seat{} }).(*seat)
	s.mu.Lock()
	defer s.mu.Unlock()
	settings := fmt.Sprint(guard.Fingerprint(), t.cfg.Browser, hasBrowserbase(t.cfg))
	if s.browser != nil && (s.settings != settings || s.browser.conn.Err() != nil) {
		s.drop()
	}
	if s.browser == nil && !opens {
		return nil, errors.New("no page is open, or it was closed for being idle; start with browser_navigate")
	} else if s.browser == nil {
		if err := t.open(ctx, env, s, guard); err != nil {
			return nil, err
		}
	}
	late := fmt.Errorf("the page did not answer within %s (browser.command_timeout), so the browser was closed", limit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, late)
	defer cancel()
	r, err := s.browser.attend(ctx, act)
	s.settings, s.used = settings, time.Now()
	s.idle.Reset(t.cfg.Browser.InactivityTimeout.Duration())
	if errors.Is(err, late) || errors.Is(err, cdp.ErrGone) {
		s.drop()
	}
	return r, err
}

func (t toolset) open(ctx context.Context, env *tool.Env, s *seat, guard fetch.Guard) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startLimit, fmt.Errorf("it took over %s", startLimit))
	defer cancel()
	select {
	case t.slots <- struct{}{}:
	case <-ctx.Done():
		return fmt.Errorf("%d other conversations have a browser open (browser.max_open); try again later", cap(t.slots))
	}
	s.free = func() { <-t.slots }
	if s.browser, err = openBrowser(ctx, t.cfg, guard, env.Caller.Role == turn.Admin, env.Notice); err != nil {
		s.free()
		return err
	}
	limit := t.cfg.Browser.InactivityTimeout.Duration()
	s.browser.refs.last, s.idle = s.lastRef, time.AfterFunc(limit, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if time.Since(s.used) >= limit {
			s.drop()
		}
	})
	return nil
}

// attend runs act, which a dialog cuts short, and adds what has happened meanwhile to its result.
func (b *browser) attend(ctx context.Context, act func(context.Context, *browser, *result) error) (result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := result{Untrusted: untrusted}
	b.change(func() { b.interrupt = cancel; clear(b.failures) })
	err := act(ctx, b, &r)
	b.mu.Lock()
	defer b.mu.Unlock()
	if errors.Is(context.Cause(ctx), errDialog) {
		r.Dialog, err = b.dialog, nil
		b.note("%v", errDialog)
	}
	if b.interrupt = nil; err == nil {
		r.Notes, b.notes = b.notes, nil
	}
	return r, err
}
