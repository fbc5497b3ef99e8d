package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/jobs"
	"hermes/internal/store/kanban"
	"hermes/internal/store/statedb"
)

const pageLoads = 21

func dashboardPages() [][2]string {
	return [][2]string{
		{"overview", "/"}, {"chat", "/chat?session=old_0005000"}, {"sessions", "/sessions"}, {"last page of sessions", "/sessions?skip=9950"},
		{"search, English", "/sessions?q=word7"}, {"search, Chinese", "/sessions?q=" + url.QueryEscape("磁盘")}, {"a session", "/sessions/old_0005000"},
		{"usage", "/usage"}, {"cron", "/cron"}, {"kanban", "/kanban"}, {"skills", "/skills"}, {"memory", "/memory"}, {"people", "/people"},
		{"audit", "/audit"}, {"logs", "/logs"}, {"settings", "/settings"}, {"health", "/health"},
	}
}

func dashboardFigures(h *history) (all []figure) {
	var results map[string]float64
	var err error
	add := func(name, unit string) {
		all = append(all, figure{"dashboard, " + name, unit, oursOnly(func(p program, prepare setup) (float64, error) {
			if results == nil && err == nil {
				results, err = browse(p, prepare)
			}
			return results[name], err
		}, h.furnish)})
	}
	for _, page := range dashboardPages() {
		add(page[0], "ms")
	}
	add("slowest first view after a start", "ms")
	add("largest first load", "KB")
	add("largest first load, uncompressed", "KB")
	return all
}

// furnish gives a home a copy of the history, and what else a profile in use has.
func (h *history) furnish(in *installation) error {
	home := config.Home{Root: filepath.Join(in.home, ".hermes"), Dir: filepath.Join(in.home, ".hermes"), Profile: config.DefaultProfile}
	if err := errors.Join(h.lend(in), manySkills(in)); err != nil {
		return err
	}
	data, err := os.ReadFile(home.Path("state.db"))
	line := "2026-06-01 12:00:00,123 INFO [old_0005000] tools: TOOL_CALL tool=terminal verdict=allowed status=ok ms=12 bytes=270\n"
	err = errors.Join(err, os.Remove(home.Path("state.db")), os.WriteFile(home.Path("state.db"), data, 0o600),
		os.MkdirAll(home.Path("logs"), 0o700), os.WriteFile(home.Path("logs", "agent.log"), []byte(strings.Repeat(line, 30_000)), 0o600))
	cfg, loadErr := config.Load(home, nil)
	if err = errors.Join(err, loadErr); err != nil {
		return err
	}
	stores, err := profile.OpenStores(home, config.Audit{})
	if err != nil {
		return err
	}
	defer stores.Close()
	board, err := kanban.Boards{Root: home.Root}.Open("")
	if err != nil {
		return err
	}
	defer board.Close()
	for i := range 50 {
		text := fmt.Sprint("Check the disks of server ", i)
		_, jobErr := profile.JobDesk{Config: cfg, Stores: stores}.JobEditor(nil).Create(jobs.Change{Schedule: new("every 2h"), Prompt: &text})
		_, taskErr := board.As(kanban.Terminal(home.Profile), nil).Create(kanban.Draft{Title: text, Triage: i%2 == 0})
		err = errors.Join(err, jobErr, taskErr)
	}
	return errors.Join(err, stores.DB.Write(func(tx *statedb.Tx) error { // a model call and a tool call for each reply
		tx.Exec(`INSERT INTO go_usage SELECT timestamp, session_id, 'user' || (id % 7), iif(id % 5, NULL, 'job' || (id % 11)), NULL, 'custom',
			'model' || (id % 3), 900, 200, 8000, 0, 0, 0, 0.004, 'config' FROM messages WHERE role = 'assistant'`)
		tx.Exec(`INSERT INTO go_audit SELECT NULL, timestamp, 'user', 'cli', session_id, 'local', 'terminal', 'df -h', 'allowed', NULL, NULL, 'ok'
			FROM messages WHERE role = 'assistant'`)
		return nil
	}))
}

// browse starts a dashboard, signs in, and loads each page.
func browse(p program, prepare setup) (map[string]float64, error) {
	in, err := install(p, prepare)
	if err != nil {
		return nil, err
	}
	defer in.remove()
	server := exec.Command(p.path, "dashboard", "--no-open", "--port", "0")
	server.Env = []string{"HOME=" + in.home}
	out, err := server.StdoutPipe()
	if err = cmp.Or(err, server.Start()); err != nil {
		return nil, err
	}
	defer func() { _, _ = server.Process.Signal(syscall.SIGTERM), server.Wait() }()
	var link string
	for words := bufio.NewScanner(out); !strings.Contains(link, "token=") && words.Scan(); {
		link = strings.TrimSpace(words.Text())
	}
	jar, _ := cookiejar.New(nil) // documented never to fail
	client := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	site, _, _ := strings.Cut(link, "/login")
	get := func(address, encoding string, status int) ([]byte, error) {
		request, _ := http.NewRequest(http.MethodGet, address, nil)
		request.Header.Set("Accept-Encoding", encoding)
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		if response.StatusCode != status {
			return nil, fmt.Errorf("%s gave %s", address, response.Status)
		}
		return io.ReadAll(response.Body)
	}
	if _, err := get(link, "gzip", http.StatusSeeOther); err != nil {
		return nil, err
	}
	results := map[string]float64{}
	worst := func(name string, value float64) { results[name] = max(results[name], value) }
	for _, page := range dashboardPages() {
		samples := make([]time.Duration, pageLoads)
		for i := range samples {
			start := time.Now()
			if _, err := get(site+page[1], "gzip", http.StatusOK); err != nil {
				return nil, err
			}
			samples[i] = time.Since(start)
		}
		worst("slowest first view after a start", medianMillis(samples[:1]))
		results[page[0]] = medianMillis(samples)
		text, err := get(site+page[1], "identity", http.StatusOK)
		for name, encoding := range map[string]string{"largest first load": "gzip", "largest first load, uncompressed": "identity"} {
			size := 0
			for _, path := range append(slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`/assets/[^"]+`).FindAllString(string(text), -1)))), page[1]) {
				part, partErr := get(site+path, encoding, http.StatusOK)
				size, err = size+len(part), errors.Join(err, partErr)
			}
			worst(name, float64(size)/1000)
		}
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}
