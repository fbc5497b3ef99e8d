package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
)

func (d *dashboardUser) browse(path string) chromiumTab {
	tab := newChromiumTab(d.t)
	tab.open(d.link())
	tab.sees("h1", "Overview")
	tab.open(d.url(path))
	return tab
}

func TestDashboardChatsInChromium(t *testing.T) {
	d := newDashboard(t, "").serve()
	d.write("scratch/old.log", "x")
	d.write("app.conf", "workers 2\nport 80\n")
	tab := d.browse("/chat")

	tab.says("run rm -rf scratch")
	tab.sees(".question pre", "rm -rf scratch")
	tab.do(chromedp.Reload())
	tab.sees(".prose", "Let me see.")
	tab.sees(".question pre", "rm -rf scratch")
	tab.open(d.url("/"))
	tab.sees(".attention", "rm -rf scratch")
	tab.click(".attention a")
	equal(t, d.read("scratch/old.log"), "x")
	tab.click(".question [value=once]")
	tab.sees(".prose", "Result:")
	equal(t, d.read("scratch/old.log"), "")
	equal(t, d.sql("SELECT surface, verdict FROM go_audit"), "dashboard|approved")

	tab.says("run rm -rf kept")
	tab.click(".question [value=deny]")
	tab.sees(".tool.failed", "denied")

	tab.says(`call patch {"path":"app.conf","old_string":"workers 2","new_string":"workers 8"}`)
	tab.sees(".diff .removed", "-workers 2")
	tab.sees(".diff .added", "+workers 8")

	tab.says(`call clarify {"question":"Which one?","choices":["db2","db3"]}`)
	tab.click(".question [value=db3]")
	tab.sees(".prose", `"db3"`)

	tab.says("hang")
	tab.sees(".prose", "Thinking it over")
	tab.do(chromedp.Reload())
	tab.sees(".prose", "Thinking it over")
	tab.click("#stop")
	tab.sees(".notice", "Stopped.")

	tab.until(`document.querySelector("#chat:not([data-busy])")`)
	d.write("报告.txt", "the attached words")
	tab.do(chromedp.SetUploadFiles(chromedp.CSS("[name=files]"), []string{d.path("报告.txt")}))
	tab.sees("#files", "报告.txt")
	tab.says("take this")
	tab.sees(".prose", "Hello.")
	messages := d.lastRequest().Messages
	_, saved, _ := strings.Cut(messages[len(messages)-1].Text, "saved as ")
	saved, _, _ = strings.Cut(saved, "]")
	equal(t, d.read(saved), "the attached words")

	tab.says("/undo")
	tab.sees(".printout", "Undid the turn")
	tab.until(`![...document.querySelectorAll(".said")].some(e => e.textContent.includes("take this"))`)
	tab.fill("#composer textarea", "/ne")
	tab.do(chromedp.KeyEvent("\t"))
	tab.until(`document.querySelector("#composer textarea").value === "/new "`)
	tab.says("/new Second")
	tab.sees("#chat-head h1", "Second")
	tab.until(`location.search.includes(%q) && !document.querySelector(".tool")`, d.sql("SELECT id FROM sessions WHERE title = 'Second'"))
}

func TestDashboardKeepsHostileTextInertInChromium(t *testing.T) {
	var reached atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	defer elsewhere.Close()
	hostile := strings.ReplaceAll(`<script>window.ran=1</script> <img src="URL/a" onerror="window.ran=1"> ![leak](URL/b?secret) `+
		`[click](javascript:window.ran=1) <iframe src="URL/c"></iframe> <a hx-post="/pause" hx-trigger="load">x</a> <link rel=stylesheet href="URL/d"> `+
		`[t](URL/"onmouseover="window.ran=1) </textarea></title><svg onload="window.ran=1"> THE-END`, "URL", elsewhere.URL)
	d := newDashboard(t, "").serve()
	d.write("hostile.txt", hostile)
	d.run("kanban", "create", hostile[:150], "--body", hostile)
	d.run("cron", "create", "every 2h", hostile)
	d.write(d.home+"/memories/MEMORY.md", hostile)
	tab := d.browse("/chat")
	inert := func() {
		t.Helper()
		tab.sees("main", "<script>window.ran=1")
		tab.until(`!window.ran && !document.querySelector("main :is(script, img, iframe, link, [onload], [onerror], [onmouseover], [hx-trigger=load], [href^=javascript])")`)
	}
	tab.says("echo " + hostile)
	tab.sees(".prose", "THE-END")
	tab.until(`document.querySelector(".prose a[href*=secret]").textContent === "leak"`)
	tab.says("run cat hostile.txt")
	tab.sees(".prose", "Result:")
	inert()
	task := strings.Fields(strings.Split(d.run("kanban", "list").stdout, "\n")[1])[0]
	for _, path := range []string{"/sessions", "/sessions/" + d.sql("SELECT id FROM sessions"), "/sessions?q=script", "/kanban", "/kanban/" + task, "/cron", "/memory"} {
		tab.open(d.url(path))
		inert()
	}
	// Should markup ever get through, the policy still stops it.
	tab.with("main", `window.stopped = new Set(); addEventListener("securitypolicyviolation", v => stopped.add(v.effectiveDirective));
		e.innerHTML = %q`, `<img src="`+elsewhere.URL+`/e" onerror="window.ran=1">`)
	tab.until(`stopped.has("img-src") && stopped.has("script-src-attr") && !window.ran`)
	equal(t, reached.Load(), 0)
}

func TestDashboardPagesWorkInChromium(t *testing.T) {
	d := newDashboard(t, "").serve()
	d.run("-z", "echo 主库的磁盘快满了")
	d.run("-z", "echo the certificate expires soon")
	tab := d.browse("/sessions")
	tab.fill("[name=q]", "certificate")
	tab.sees("#results mark", "certificate")
	tab.fill("[name=q]", "磁盘")
	tab.sees("#results mark", "磁盘")
	tab.click("#results a")
	tab.sees(".found", "主库的磁盘快满了")
	tab.click(".heading a.primary")
	tab.sees("#log", "主库的磁盘快满了")
	tab.says("echo resumed")
	tab.sees(".prose", "resumed")
	equal(t, len(d.lastRequest().Messages), 3)

	tab.open(d.url("/cron"))
	tab.click("[data-opens=job]")
	tab.fill("[name=schedule]", "now and then")
	tab.fill("[name=prompt]", "run echo all-is-well")
	tab.click("dialog .primary")
	tab.sees("dialog .complaint", "now and then")
	tab.fill("[name=schedule]", "every 2h")
	tab.click("dialog .primary")
	tab.sees("table", "run echo all-is-well")
	contains(t, d.run("cron", "list").stdout, "every 2h")
	tab.click("[id^=run-]")
	tab.sees(".runs .badge", "ok")

	tab.open(d.url("/kanban"))
	tab.click("[data-opens=task]")
	tab.fill("[name=title]", "Rotate the keys")
	tab.click("dialog .primary")
	tab.sees("[data-status=ready] .task", "Rotate the keys")
	tab.do(chromedp.Reload()) // so that no refresh is on its way
	places, err := chromedp.Run(tab.ctx, chromedp.Evaluate[[]float64](`[".task a", "[data-status=review]"].flatMap(s => (r => [r.x + r.width / 2, r.y + r.height / 2])(document.querySelector(s).getBoundingClientRect()))`))
	if err != nil {
		t.Fatal(err)
	}
	tab.do(chromedp.DragAndDropXY(places[0], places[1], places[2], places[3]))
	tab.sees("[data-status=review] .task", "Rotate the keys")
	contains(t, d.run("kanban", "list").stdout, "review")
	tab.do(chromedp.Reload())
	tab.click(".mover summary")
	tab.click("[data-to=done]")
	tab.sees("[data-status=done] .task", "Rotate the keys")

	tab.open(d.url("/logs?grep=TOOL_CALL"))
	d.run("-z", "call todo {}")
	tab.sees("#lines", "tool=todo")
	tab.click("#theme")
	tab.with("#language", `setTimeout(() => e.click())`)
	tab.sees("h1", "日志")
	tab.until(`document.documentElement.dataset.theme !== ""`)
}

func TestDashboardWorksBehindATLSProxyInChromium(t *testing.T) {
	d := newDashboard(t, "")
	target, _ := url.Parse(d.url(""))
	// As nginx does by default, it keeps the name from the server.
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, ErrorLog: log.New(io.Discard, "", 0)})
	t.Cleanup(proxy.Close)
	d.run("config", "set", "dashboard.public_url", proxy.URL)
	d.run("config", "set", "dashboard.basic_auth.password", "correct horse battery")
	d.serve()
	tab := newChromiumTab(t)
	tab.open(proxy.URL + "/chat")
	tab.fill("[name=password]", "wrong")
	tab.click("form .primary")
	tab.sees(".banner", "is wrong")
	tab.fill("[name=password]", "correct horse battery")
	tab.click("form .primary")
	tab.says("hi")
	tab.sees(".prose", "Hello.")
	tab.click("#side [hx-post^='/logout']")
	tab.sees("form", "Password")
	tab.open(proxy.URL + "/sessions")
	tab.sees("form", "Password")
}
