package browsertool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/address"
	"hermes/internal/guard/quote"
	"hermes/internal/tool/cdp"
	"hermes/internal/tool/fetch"
)

// browser is one caller's. Its calls take turns, and its events come in between.
type browser struct {
	cfg     *config.Config
	guard   fetch.Guard
	life    context.Context
	end     context.CancelFunc
	conn    *cdp.Conn
	release func()
	context string // the one that we made, which has no way out but the guard; blank at Browserbase
	refs    references

	mu        sync.Mutex
	tabs      []*tab // the last is in front
	opening   time.Time
	dialog    *dialog
	interrupt context.CancelCauseFunc // of the call at work
	notes     []string                // for the next result
	console   []string
	failures  map[string]error // by host, during this call
}

// tab is a page, and what it is busy with.
type tab struct {
	target, session string // the target's id is also that of its main frame
	loading         bool
	asked           time.Time // for a navigation that has not started yet
	requests        map[string]time.Time
	stirred         time.Time
	status          int
	document        int // counts them
	crashed         bool
}

// openBrowser gives a member only a browser of their own on this machine: the others hold an admin's logins, or cost money.
func openBrowser(ctx context.Context, cfg *config.Config, guard fetch.Guard, admin bool, notice func(string)) (_ *browser, err error) {
	b := &browser{cfg: cfg, guard: guard, failures: map[string]error{}}
	b.life, b.end = context.WithCancel(context.Background())
	switch {
	case admin && cfg.Browser.CDPURL != "":
		err = b.join(ctx)
	case admin && hasBrowserbase(cfg):
		if err = b.rent(ctx); err == nil {
			err = b.intercept(ctx)
		}
	default:
		if err = b.startLocal(ctx, admin, notice); err == nil {
			err = b.enclose(ctx)
		}
	}
	if err == nil {
		err = b.conn.Call(ctx, "", "Target.setDiscoverTargets", cdp.Params{"discover": true}, nil)
	}
	if err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

// enclose makes a context whose every connection is the guard's.
func (b *browser) enclose(ctx context.Context) error {
	proxy, err := b.guard.Serve(b.life, b.failed)
	if err != nil {
		return err
	}
	return b.makeContext(ctx, "http://"+proxy)
}

// makeContext makes one that keeps nothing, and ends with our connection.
func (b *browser) makeContext(ctx context.Context, proxy string) error {
	var made struct{ BrowserContextID string }
	if err := b.conn.Call(ctx, "", "Target.createBrowserContext", cdp.Params{"disposeOnDetach": true, "proxyServer": proxy, "proxyBypassList": "<-loopback>"}, &made); err != nil {
		return err
	}
	b.change(func() { b.context = made.BrowserContextID })
	return b.conn.Call(ctx, "", "Browser.setDownloadBehavior", cdp.Params{"behavior": "deny", "browserContextId": b.context, "eventsEnabled": true}, nil)
}

// join works in the user's own browser: beside their tabs, and with a copy of their cookies.
func (b *browser) join(ctx context.Context) error {
	host, err := b.attach(ctx)
	if err != nil {
		return err
	}
	if host != "localhost" && !net.ParseIP(host).IsLoopback() || !b.reachesGuard(ctx) { // it may be in a container, or at the end of a tunnel
		if err := cmp.Or(b.makeContext(ctx, noProxy), b.intercept(ctx)); err != nil {
			return err
		}
	}
	var jar struct{ Cookies []json.RawMessage }
	if err := b.conn.Call(ctx, "", "Storage.getCookies", nil, &jar); err != nil {
		return err
	}
	copyCookies := func(cookies []json.RawMessage) error {
		return b.conn.Call(ctx, "", "Storage.setCookies", cdp.Params{"cookies": cookies, "browserContextId": b.context}, nil)
	}
	if copyCookies(jar.Cookies) != nil {
		for cookie := range slices.Chunk(jar.Cookies, 1) {
			_ = copyCookies(cookie) // one that it no longer takes must not cost the others
		}
	}
	return nil
}

// reachesGuard asks for an address that leads nowhere, and sees whether the guard hears of it.
func (b *browser) reachesGuard(ctx context.Context) bool {
	if b.enclose(ctx) != nil {
		return false
	}
	_, _ = b.navigate(ctx, "http://"+fetch.Probe+"/") // it cannot succeed
	b.mu.Lock()
	reached, tabs := b.failures[fetch.Probe] != nil, b.tabs
	b.tabs, b.notes, b.console = nil, nil, nil
	b.mu.Unlock()
	for _, t := range tabs {
		_ = b.conn.Call(ctx, "", "Target.closeTarget", cdp.Params{"targetId": t.target}, nil) // or it goes with its context
	}
	return reached
}

func (b *browser) close() {
	if b.end(); b.conn != nil {
		b.release()
	}
}

// front returns the tab that is in front, ready for use.
func (b *browser) front(ctx context.Context) (*tab, error) {
	b.mu.Lock()
	t := append([]*tab{nil}, b.tabs...)[len(b.tabs)]
	ready, crashed := t != nil && t.session != "", t != nil && t.crashed
	b.mu.Unlock()
	if crashed {
		return nil, fmt.Errorf("%w: the page crashed", cdp.ErrGone)
	} else if ready {
		return t, nil
	} else if t == nil {
		var made struct{ TargetID string }
		params := cdp.Params{"url": "about:blank"}
		if b.context != "" {
			params["browserContextId"] = b.context
		}
		if err := b.conn.Call(ctx, "", "Target.createTarget", params, &made); err != nil {
			return nil, err
		}
		t = &tab{target: made.TargetID}
		b.change(func() { b.tabs = append(b.tabs, t) })
	}
	session, err := b.session(ctx, t.target)
	b.change(func() { t.session, t.requests = session, map[string]time.Time{} })
	for _, step := range []struct {
		method string
		params cdp.Params
	}{
		{"Page.enable", cdp.Params{}}, {"Runtime.enable", cdp.Params{}}, {"Network.enable", cdp.Params{"maxTotalBufferSize": 0}},
		{"Page.setInterceptFileChooserDialog", cdp.Params{"enabled": true}}, {"Emulation.setFocusEmulationEnabled", cdp.Params{"enabled": true}},
		{"Emulation.setDeviceMetricsOverride", cdp.Params{"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": false}},
	} {
		if err == nil {
			err = b.conn.Call(ctx, session, step.method, step.params, nil)
		}
	}
	return t, err
}

func (b *browser) session(ctx context.Context, target string) (string, error) {
	var attached struct{ SessionID string }
	err := b.conn.Call(ctx, "", "Target.attachToTarget", cdp.Params{"targetId": target, "flatten": true}, &attached)
	return attached.SessionID, err
}

func (b *browser) change(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

const maxNotes = 8

// note is for whoever holds mu.
func (b *browser) note(format string, args ...any) {
	if text := quote.OneLine(fmt.Sprintf(format, args...), 400); len(b.notes) < maxNotes && !slices.Contains(b.notes, text) {
		b.notes = append(b.notes, text)
	}
}

func (b *browser) failed(host string, err error) {
	b.change(func() {
		if len(b.failures) < 100 {
			b.failures[host] = err
		}
		if errors.Is(err, address.ErrRefused) {
			b.note("a request to %s was %v", host, err)
		}
	})
}
