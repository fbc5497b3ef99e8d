package main

import (
	"cmp"
	"context"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"hermes/internal/llm/llmtest"
	"hermes/internal/realtest"
	"hermes/internal/turn"
)

// dashboardModel is apiModel, and also takes "echo TEXT" and "call TOOL ARGUMENTS".
func dashboardModel(request llmtest.Request) llmtest.Reply {
	last := request.Messages[len(request.Messages)-1]
	text, _, _ := strings.Cut(last.Text, "\n\n[")
	switch verb, rest, _ := strings.Cut(text, " "); {
	case last.From == turn.User && verb == "echo":
		return say(rest)
	case last.From == turn.User && verb == "call":
		name, arguments, _ := strings.Cut(rest, " ")
		return call(name, arguments)
	}
	return apiModel(request)
}

// dashboardUser has a dashboard, and a plain client for it.
type dashboardUser struct {
	*apiUser
	cookie, key string
}

func newDashboard(t *testing.T, settings string) *dashboardUser {
	d := &dashboardUser{apiUser: apiOf(newUserOf(t, dashboardModel))}
	d.configure("terminal: {cwd: " + d.dir + "}\n" + settings)
	return d
}

func (d *dashboardUser) serve(args ...string) *dashboardUser {
	d.t.Helper()
	if args == nil {
		args = []string{"dashboard", "--no-open", "--port", strconv.Itoa(d.port)}
	}
	d.model.Requests() // as in command, whose time limit is too short for a whole visit
	d.process = exec.Command(d.program, args...)
	d.process.Dir, d.process.Env = d.dir, d.env
	d.wait = d.start(d.process)
	eventually(d.t, "the dashboard answers", d.listens)
	return d
}

func (d *dashboardUser) link() string { return strings.TrimSpace(d.run("dashboard", "link").stdout) }

// request sends what a page would, with headers of the form "Name: value". It follows no redirect.
func (d *dashboardUser) request(route string, form url.Values, headers ...string) apiReply {
	d.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, _ := http.NewRequestWithContext(d.t.Context(), method, d.url(path), strings.NewReader(form.Encode()))
	request.Close = true
	for _, header := range append([]string{"Content-Type: application/x-www-form-urlencoded", "Cookie: " + d.cookie, "X-Hermes-Key: " + d.key}, headers...) {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		d.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return apiReply{status: response.StatusCode, header: response.Header, body: string(body)}
}

// answers requires a status. Fields are names and values.
func (d *dashboardUser) answers(status int, route string, fields ...string) string {
	d.t.Helper()
	form := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		form.Set(pair[0], pair[1])
	}
	got := d.request(route, form)
	if got.status != status {
		d.t.Fatalf("%s gave %d, want %d: %s", route, got.status, status, got.body)
	}
	return html.UnescapeString(got.body)
}

// keep takes the sign-in that a reply gives.
func (d *dashboardUser) keep(reply apiReply) *dashboardUser {
	d.t.Helper()
	if reply.status != http.StatusSeeOther {
		d.t.Fatalf("signing in gave %d: %s", reply.status, reply.body)
	}
	d.cookie, _, _ = strings.Cut(reply.header.Get("Set-Cookie"), ";")
	_, d.key, _ = strings.Cut(reply.header.Get("Location"), "#key=")
	return d
}

func (d *dashboardUser) signIn() *dashboardUser {
	return d.keep(d.request("GET "+strings.TrimPrefix(d.link(), d.url("")), nil))
}

// chromiumTab is a real browser. Its waits look again and again, so they hold across loads and swaps.
type chromiumTab struct {
	t   *testing.T
	ctx context.Context
}

func newChromiumTab(t *testing.T) chromiumTab {
	dir, err := os.MkdirTemp("", "hermes-chromium-")
	if err != nil {
		t.Fatal(err)
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(realtest.Program(t, "chromium")), chromedp.UserDataDir(dir), chromedp.WindowSize(1400, 900), chromedp.WSURLReadTimeout(2 * time.Minute),
		chromedp.Flag("accept-lang", "en"),
	}
	for flag := range strings.FieldsSeq(`headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update
		disable-sync no-sandbox disable-dev-shm-usage ignore-certificate-errors`) {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, giveUp := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() {
		closeTab()
		stop()
		giveUp()
		_ = os.RemoveAll(dir) // its helpers may write there a moment longer
	})
	tab := chromiumTab{t, ctx}
	tab.do()
	return tab
}

func (c chromiumTab) do(steps ...chromedp.Action[chromedp.Void]) {
	c.t.Helper()
	if err := chromedp.Do(c.ctx, steps...); err != nil {
		c.t.Fatal(err)
	}
}

func (c chromiumTab) open(address string) {
	c.t.Helper()
	c.do(chromedp.Navigate(address))
}

// until waits for an expression to be true in a page that has loaded. Its arguments are quoted for it.
func (c chromiumTab) until(expression string, args ...string) {
	c.t.Helper()
	for _, arg := range args {
		quoted, _ := json.Marshal(arg)
		expression = strings.Replace(expression, "%q", string(quoted), 1)
	}
	for tick, deadline := time.Tick(20*time.Millisecond), time.After(time.Minute); ; {
		is, err := chromedp.Run(c.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+expression+`)`))
		select {
		case <-deadline:
			page, _ := chromedp.Run(c.ctx, chromedp.Evaluate[string](`location + "\n" + document.body.innerText`))
			c.t.Fatalf("never true: %s (%v)\n%s", expression, err, page)
		default:
		}
		if is {
			return
		}
		<-tick
	}
}

func (c chromiumTab) sees(selector, text string) {
	c.t.Helper()
	c.until(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

// with waits for an element to show, and then runs a statement on it as e, once.
func (c chromiumTab) with(selector, statement string, args ...string) {
	c.t.Helper()
	c.until(`(e => { if (!e?.checkVisibility() || document.querySelector(".htmx-request")) return false; `+statement+`; return true })(document.querySelector(%q))`, append(args, selector)...)
}

// click makes a load of another page wait until it has returned.
func (c chromiumTab) click(selector string) {
	c.t.Helper()
	c.with(selector, `e.form?.method === "post" || e.href ? setTimeout(() => e.click()) : e.click()`)
}

func (c chromiumTab) fill(selector, text string) {
	c.t.Helper()
	c.with(selector, `e.focus(); e.value = %q; e.dispatchEvent(new Event("input", {bubbles: true}))`, text)
}

// says sends a message with the Enter key, once no turn is running.
func (c chromiumTab) says(text string) {
	c.t.Helper()
	c.until(`document.querySelector("#chat:not([data-busy])")`)
	c.fill("#composer textarea", text)
	c.do(chromedp.KeyEvent("\r"))
}
