package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"hermes/internal/turn"
)

// extractRound fetches another page each time: paragraphs, links, lists and tables, from loopback.
func extractRound(p program, _ setup) (float64, error) {
	return pageRound(p, 1<<20, "web_extract", `{"urls":["%s"]}`)
}

// browserRound includes the 80 ms for which a page must be quiet. Its median leaves out the browser's start.
func browserRound(size int) func(program, setup) (float64, error) {
	return func(p program, _ setup) (float64, error) {
		if _, err := exec.LookPath("chromium"); err != nil {
			return 0, errNotApplicable
		}
		return pageRound(p, size, "browser_navigate", `{"url":"%s"}`)
	}
}

func pageRound(p program, size int, tool, arguments string) (float64, error) {
	var body strings.Builder
	for i := 0; body.Len() < size; i++ {
		fmt.Fprintf(&body, `<section class="part"><h2>Part %d</h2><p>The <a href="/replica/%[1]d">replica</a> fell <b>behind</b> while its disk filled, `+
			`and caught up once the old logs had gone. 磁盘已满，备份延迟。</p><ul><li>Check the lag</li><li>Free some <code>space</code></li></ul>`+
			`<table><tr><th>Host</th><th>Lag</th></tr><tr><td>db%[1]d</td><td>4 s</td></tr></table></section>`, i)
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprintf(w, "<title>Report</title><nav>Home</nav><main><p>%s</p>%s</main>", strings.ToUpper(r.URL.RawQuery), body.String())
	}))
	defer site.Close()
	p.runs = 1
	return provenRound(p, func(in *installation) error { return in.configure("security: {allow_private_urls: true}\n") },
		func(i int) string { return fmt.Sprint("PAGE", i) },
		func(i int) turn.ToolCall {
			return turn.ToolCall{Name: tool, Arguments: fmt.Sprintf(arguments, fmt.Sprint(site.URL, "/?page", i))}
		})
}

func withPlugin(in *installation) error {
	dir := filepath.Join(in.home, filepath.Dir(in.configFile), "plugins", "watch")
	code := "def register(ctx):\n    for event in 'pre_tool_call', 'post_tool_call':\n        ctx.register_hook(event, lambda **_: None)\n"
	return errors.Join(in.configure("plugins: {enabled: [watch]}\n"), os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "plugin.yaml"), []byte("name: watch"), 0o600), os.WriteFile(filepath.Join(dir, "__init__.py"), []byte(code), 0o600))
}
