package browsertool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"hermes/internal/guard/address"
	"hermes/internal/tool/cdp"
)

const (
	// A page has settled when it has fetched nothing for quiet. One that never does is waited for so long.
	quiet    = 80 * time.Millisecond
	patience = 3 * time.Second
)

// evaluate runs script in a session's page.
func (b *browser) evaluate(ctx context.Context, session, script string) (value, error) {
	return b.script(ctx, session, "Runtime.evaluate", cdp.Params{"expression": script})
}

func (b *browser) script(ctx context.Context, session, method string, params cdp.Params) (value, error) {
	var answer struct {
		Result           value
		ExceptionDetails *exception
	}
	params["returnByValue"], params["awaitPromise"] = true, true
	if err := b.conn.Call(ctx, session, method, params, &answer); err != nil || answer.ExceptionDetails == nil {
		return answer.Result, err
	}
	return value{}, answer.ExceptionDetails
}

func (b *browser) navigate(ctx context.Context, target string) (*tab, error) {
	t, err := b.front(ctx)
	if err != nil {
		return nil, err
	}
	var answer struct {
		ErrorText  string
		IsDownload bool
	}
	b.change(func() { t.status = 0 })
	if err := b.conn.Call(ctx, t.session, "Page.navigate", cdp.Params{"url": target}, &answer); err != nil {
		return nil, err
	} else if answer.IsDownload {
		return nil, errors.New("it is a download, and the browser saves none; use web_extract or the terminal")
	} else if answer.ErrorText == "" || answer.ErrorText == "net::ERR_HTTP_RESPONSE_CODE_FAILURE" {
		return t, nil
	}
	return nil, b.whyNot(target, answer.ErrorText)
}

// whyNot prefers the guard's words, since the browser only knows that its proxy hung up.
func (b *browser) whyNot(target, said string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var cause error
	if parsed, err := url.Parse(target); err == nil {
		cause = b.failures[parsed.Hostname()]
	}
	for _, err := range b.failures { // of where it was redirected
		if cause == nil && errors.Is(err, address.ErrRefused) {
			cause = err
		}
	}
	b.notes = nil
	return fmt.Errorf("the page did not load: %w", cmp.Or(cause, errors.New(said)))
}

// settle waits for what an action has set off, and returns the tab that is then in front.
func (b *browser) settle(ctx context.Context) (*tab, error) {
	start := time.Now()
	deadline, _ := ctx.Deadline()
	giveUp := start.Add(deadline.Sub(start) * 3 / 4)
	for ticks := time.Tick(10 * time.Millisecond); ; {
		t, err := b.front(ctx)
		if err != nil {
			return nil, err
		}
		var loading, busy bool
		b.change(func() {
			loading = t.loading
			busy = time.Since(t.asked) < patience || time.Since(b.opening) < patience || time.Since(t.stirred) < quiet || time.Since(start) < quiet
			for _, since := range t.requests {
				busy = busy || since.After(start.Add(-patience))
			}
		})
		if time.Now().After(giveUp) && loading {
			b.change(func() { b.note("the page was still loading, and was stopped") })
			return t, b.conn.Call(ctx, t.session, "Page.stopLoading", nil, nil)
		} else if !loading && (!busy || time.Since(start) > patience || time.Now().After(giveUp)) {
			// The page answers only after what it was doing, and a tab that was joined late has told nothing of its loading.
			state, err := b.evaluate(ctx, t.session, `opener && location.href == "about:blank" ? "blank" : document.readyState`)
			b.change(func() { loading = t.loading || time.Since(t.asked) < patience && !busy })
			if _, replaced := errors.AsType[*cdp.Error](err); err != nil && !replaced {
				return nil, err
			}
			loading = loading || err != nil || state.String() == "loading" || state.String() == "blank" && time.Since(start) < patience
			if !loading || time.Now().After(giveUp) {
				return t, nil
			}
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-ticks:
		}
	}
}

// hasClosed reports whether a tab is gone, as a sign-in window is once its button is pressed.
func (b *browser) hasClosed(ctx context.Context, t *tab) bool {
	_, refused := errors.AsType[*cdp.Error](b.conn.Call(ctx, t.session, "Page.enable", nil, nil))
	return refused
}

type history struct {
	CurrentIndex int
	Entries      []struct {
		ID         int
		URL, Title string
	}
}

// where refuses to read a page that is not from the web, however the tab came to it.
func (b *browser) where(ctx context.Context, t *tab) (h history, _ error) {
	if err := b.conn.Call(ctx, t.session, "Page.getNavigationHistory", nil, &h); err != nil {
		return h, err
	} else if h.CurrentIndex < 0 || h.CurrentIndex >= len(h.Entries) {
		return h, errors.New("the page has not loaded yet; try again")
	}
	if scheme, _, _ := strings.Cut(h.Entries[h.CurrentIndex].URL, ":"); !slices.Contains([]string{"http", "https", "about", "blob", "data", ""}, scheme) {
		return h, fmt.Errorf("%w: the tab shows a %s: address, and only the web is read", address.ErrRefused, scheme)
	}
	return h, nil
}

func (b *browser) back(ctx context.Context, t *tab) error {
	h, err := b.where(ctx, t)
	if err != nil {
		return err
	} else if h.CurrentIndex > 0 && h.Entries[h.CurrentIndex-1].URL != "about:blank" {
		b.change(func() { t.asked = time.Now() })
		return b.conn.Call(ctx, t.session, "Page.navigateToHistoryEntry", cdp.Params{"entryId": h.Entries[h.CurrentIndex-1].ID}, nil)
	}
	var last bool
	b.change(func() {
		if last = len(b.tabs) < 2; !last {
			b.tabs = slices.DeleteFunc(b.tabs, func(other *tab) bool { return other == t })
		}
	})
	if last {
		return errors.New("there is no earlier page")
	}
	return b.conn.Call(ctx, "", "Target.closeTarget", cdp.Params{"targetId": t.target}, nil)
}

// screenshot shows what is in view, with labels on the elements that have references if annotate is set.
func (b *browser) screenshot(ctx context.Context, t *tab, annotate bool) ([]byte, error) {
	if annotate {
		if _, err := b.snapshot(ctx, t, false); err != nil {
			return nil, err
		}
		var labels strings.Builder
		for _, e := range b.refs.all[:min(len(b.refs.all), 500)] {
			if x, y, err := b.corner(ctx, e); err == nil {
				fmt.Fprintf(&labels, `[%f,%f,"e%d"],`, x, y, e.number)
			}
		}
		if _, err := b.evaluate(ctx, t.session, "("+annotateScript+")(["+labels.String()+"])"); err != nil {
			return nil, err
		}
		defer func() { _, _ = b.evaluate(ctx, t.session, `document.querySelector("hermes-labels")?.remove()`) }() // the page may have gone
	}
	var shot struct{ Data []byte }
	err := b.conn.Call(ctx, t.session, "Page.captureScreenshot", cdp.Params{"format": "png"}, &shot)
	return shot.Data, err
}

const annotateScript = `labels => {
	const layer = document.documentElement.appendChild(document.createElement("hermes-labels"))
	for (const [x, y, text] of labels) {
		const label = layer.appendChild(document.createElement("span"))
		label.textContent = text
		label.style.cssText = "all:initial;position:fixed;z-index:2147483647;font:bold 11px sans-serif;color:#fff;background:#d00;left:" + x + "px;top:" + (y - 8) + "px"
	}
}`

const imagesScript = `[...document.images].filter(i => /^https?:/.test(i.currentSrc || i.src)).slice(0, 100)
	.map(i => ({src: (i.currentSrc || i.src).slice(0, 2000), alt: i.alt.slice(0, 200), width: i.naturalWidth, height: i.naturalHeight}))`

const scrollScript = `down => {
	let box = document.elementFromPoint(innerWidth / 2, innerHeight / 2)
	while (box && !(box.scrollHeight > box.clientHeight && /auto|scroll/.test(getComputedStyle(box).overflowY) && box != document.body)) box = box.parentElement
	box ??= document.scrollingElement
	box.scrollBy({top: (down ? 0.8 : -0.8) * box.clientHeight, behavior: "instant"})
	return "in view: " + Math.round(box.scrollTop) + " to " + Math.round(box.scrollTop + box.clientHeight) + " of " + box.scrollHeight + " pixels"
}`
