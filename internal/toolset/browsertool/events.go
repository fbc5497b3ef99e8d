package browsertool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermes/internal/guard/quote"
	"hermes/internal/tool/cdp"
)

const maxConsole = 100

var errDialog = errors.New("the page waits for an answer to its dialog; give it with browser_dialog")

type dialog struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	session string
}

// value is something in a page's script.
type value struct {
	ObjectID    string
	Value       json.RawMessage
	Description string
}

func (v value) String() string {
	var text string
	if json.Unmarshal(v.Value, &text) != nil {
		text = string(v.Value)
	}
	return cmp.Or(text, v.Description)
}

type exception struct {
	Text      string
	Exception value
}

func (e *exception) Error() string { return quote.OneLine(cmp.Or(e.Exception.String(), e.Text), 500) }

// news has the fields of all the events that matter here.
type news struct {
	FrameID, RequestID, TargetID, Type, Message, Disposition, URL string

	Frame            struct{ ID string }
	TargetInfo       struct{ TargetID, Type, OpenerID string }
	Request          request
	Response         struct{ Status int }
	Args             []value
	ExceptionDetails exception
}

func (b *browser) hear(event cdp.Event) {
	var n news
	_ = json.Unmarshal(event.Params, &n) // an event of no interest may use one of these names otherwise
	b.mu.Lock()
	defer b.mu.Unlock()
	is := func(target string) func(*tab) bool { return func(t *tab) bool { return t.target == target } }
	switch event.Method {
	case "Fetch.requestPaused":
		go b.answer(n.RequestID, n.Request, b.context != "")
	case "Browser.downloadWillBegin":
		b.note("%s is a download, and the browser saves none; use web_extract or the terminal", n.URL)
	case "Target.targetCreated":
		if n.TargetInfo.Type == "page" && slices.ContainsFunc(b.tabs, is(n.TargetInfo.OpenerID)) {
			b.tabs, b.opening = append(b.tabs, &tab{target: n.TargetInfo.TargetID}), time.Time{}
			b.note("the page opened a new tab, which is now in front; browser_back closes it")
		}
	case "Target.targetDestroyed", "Target.detachedFromTarget":
		b.tabs = slices.DeleteFunc(b.tabs, is(n.TargetID))
	case "Target.targetCrashed":
		if i := slices.IndexFunc(b.tabs, is(n.TargetID)); i >= 0 {
			b.tabs[i].crashed = true
			b.stop(fmt.Errorf("%w: the page crashed", cdp.ErrGone))
		}
	}
	if i := slices.IndexFunc(b.tabs, func(t *tab) bool { return t.session == event.Session }); i >= 0 && event.Session != "" {
		b.hearTab(b.tabs[i], event.Method, n)
	}
}

func (b *browser) hearTab(t *tab, method string, n news) {
	main := cmp.Or(n.FrameID, n.Frame.ID) == t.target
	switch method {
	case "Page.frameRequestedNavigation":
		if main && n.Disposition == "currentTab" {
			t.asked = time.Now()
		}
	case "Page.frameStartedLoading":
		if main {
			t.loading, t.asked = true, time.Time{}
		}
	case "Page.frameNavigated":
		if main {
			t.document++
			clear(t.requests)
		}
	case "Page.domContentEventFired", "Page.frameStoppedLoading":
		if main || n.FrameID == "" {
			t.loading, t.stirred = false, time.Now()
		}
	case "Page.windowOpen":
		b.opening = time.Now()
	case "Page.fileChooserOpened":
		b.note("the page asked for a file, and the browser uploads none")
	case "Network.requestWillBeSent":
		if slices.Contains([]string{"Document", "Script", "Stylesheet", "XHR", "Fetch"}, n.Type) && len(t.requests) < 1000 {
			t.requests[n.RequestID] = time.Now()
		}
	case "Network.loadingFinished", "Network.loadingFailed":
		if _, awaited := t.requests[n.RequestID]; awaited {
			delete(t.requests, n.RequestID)
			t.stirred = time.Now()
		}
	case "Network.responseReceived":
		if main && n.Type == "Document" {
			t.status = n.Response.Status
		} else if n.Type == "Document" { // the end of a frame from another site is told to its own session
			delete(t.requests, n.RequestID)
			t.stirred = time.Now()
		}
	case "Page.javascriptDialogOpening":
		b.onDialog(dialog{n.Type, quote.OneLine(n.Message, 1000), t.session})
	case "Page.javascriptDialogClosed":
		b.dialog = nil
	case "Runtime.consoleAPICalled", "Runtime.exceptionThrown":
		words := []string{cmp.Or(n.Type, "uncaught") + ":", n.ExceptionDetails.Error()}
		for _, arg := range n.Args {
			words = append(words, arg.String())
		}
		b.console = append(b.console[max(0, len(b.console)+1-maxConsole):], quote.OneLine(strings.Join(words, " "), 300))
	}
}

// stop ends the call at work, if there is one.
func (b *browser) stop(cause error) {
	if b.interrupt != nil {
		b.interrupt(cause)
	}
}

func (b *browser) onDialog(d dialog) {
	policy := b.cfg.Browser.DialogPolicy
	if asks := d.Type == "confirm" || d.Type == "prompt"; asks && policy == "must_respond" {
		b.dialog = &d
		b.stop(errDialog)
		return
	}
	accept := policy == "auto_accept" || d.Type == "alert" || d.Type == "beforeunload"
	b.note("a dialog (%s) was %s: %s", d.Type, map[bool]string{true: "accepted", false: "dismissed"}[accept], d.Message)
	go func() {
		_ = b.conn.Call(b.life, d.session, "Page.handleJavaScriptDialog", cdp.Params{"accept": accept}, nil)
	}() // its page may have gone
}
