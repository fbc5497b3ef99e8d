package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"hermes/internal/surface/gateway/telegram/telegramtest"
)

const apiKey = "bench-key-0123456789abcdef"

// quickModel answers without reading the request closely or keeping it, so that the load goes to the gateway.
type quickModel struct {
	*httptest.Server
	calls atomic.Int64
	// hold, if set, is called between the first words of a reply and the rest.
	hold func()
}

func newQuickModel() *quickModel {
	m := &quickModel{}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			http.NotFound(w, r)
			return
		}
		m.calls.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"choices":[{"index":0,"delta":{"role":"assistant","content":%q}}]}`+"\n\n", answer)
		if m.hold != nil {
			_ = http.NewResponseController(w).Flush()
			m.hold()
		}
		fmt.Fprint(w, `data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}],"usage":{"prompt_tokens":1500,"completion_tokens":5}}`+"\n\ndata: [DONE]\n\n")
	}))
	return m
}

// daemon is a program's gateway, with a home, a model and a Telegram for each profile.
type daemon struct {
	program
	home    string
	port    int
	model   *quickModel
	bots    []*telegramtest.Server
	process *exec.Cmd
	output  bytes.Buffer
}

func installDaemon(p program, profiles int) (_ *daemon, err error) {
	if p.gateway == nil || profiles > 1 && !p.ours {
		return nil, errNotApplicable
	}
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	d := &daemon{program: p, port: socket.Addr().(*net.TCPAddr).Port, model: newQuickModel()}
	if d.home, err = os.MkdirTemp("", "hermes-bench-"); err != nil {
		return nil, err
	}
	for i := range profiles {
		d.bots = append(d.bots, newBot())
		for name, content := range p.gateway(d, i) {
			path := filepath.Join(d.home, name)
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
		}
	}
	if err != nil {
		d.remove()
	}
	return d, err
}

func hermesGateway(d *daemon, profile int) map[string]string {
	dir := ".hermes/"
	if profile > 0 {
		dir += fmt.Sprint("profiles/p", profile, "/")
	}
	return map[string]string{
		dir + "config.yaml": hermesConfig(d.model.URL+"/v1", "") + "gateway: {multiplex_profiles: true}\n",
		dir + ".env":        fmt.Sprintf("API_SERVER_KEY=%s\nAPI_SERVER_PORT=%d\n%s\n", apiKey, d.port, strings.Join(d.bots[profile].Env(), "\n")),
	}
}

func picoGateway(d *daemon, _ int) map[string]string {
	more := fmt.Sprintf(`{"gateway":{"host":"127.0.0.1","port":%d},"channel_list":{"telegram":{"enabled":true,"type":"telegram",
		"settings":{"token":%q,"base_url":%q}}},`, d.port, d.bots[0].Token, d.bots[0].URL)
	return map[string]string{d.configFile: more + d.config(d.model.URL+"/v1", filepath.Join(d.home, "work"))[1:]}
}

// start returns how long it took until /health answered and every bot was polling.
func (d *daemon) start() (time.Duration, error) {
	polls := make([]int, len(d.bots))
	for i, b := range d.bots {
		polls[i] = b.Polls()
	}
	d.process = exec.Command(d.path, "gateway")
	d.process.Dir, d.process.Env = d.home, []string{"HOME=" + d.home, "PATH=" + os.Getenv("PATH")}
	d.process.Stdout, d.process.Stderr = &d.output, &d.output
	began := time.Now()
	if err := d.process.Start(); err != nil {
		d.process = nil
		return 0, err
	}
	ready := await(func() bool {
		for i, b := range d.bots {
			if b.Polls() == polls[i] {
				return false
			}
		}
		response, err := http.Get(d.url("/health"))
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	if !ready {
		d.stop()
		return 0, fmt.Errorf("it never became ready: %s", &d.output)
	}
	return time.Since(began), nil
}

func await(happened func() bool) bool {
	for deadline := time.Now().Add(30 * time.Second); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (d *daemon) url(path string) string { return fmt.Sprint("http://127.0.0.1:", d.port, path) }

func (d *daemon) stop() {
	if d.process != nil {
		_ = d.process.Process.Signal(syscall.SIGTERM)
		_ = d.process.Wait() // a peer's exit code is its own affair
		d.process = nil
	}
}

func (d *daemon) remove() {
	d.stop()
	d.model.Close()
	for _, b := range d.bots {
		b.Close()
	}
	os.RemoveAll(d.home)
}

// memory reads a line of the process's status, such as VmRSS, in MiB.
func (d *daemon) memory(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprint("/proc/", d.process.Process.Pid, "/status"))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kilobytes float64
	if err == nil {
		_, err = fmt.Sscan(rest, &kilobytes)
	}
	return kilobytes / 1024, err
}

// processorTime sums the threads, since the figure for the process counts only whole ticks.
func (d *daemon) processorTime() time.Duration { return processorTime(d.process.Process.Pid) }

func processorTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprint("/proc/", pid, "/task/*/schedstat"))
	for _, thread := range threads {
		text, _ := os.ReadFile(thread)
		first, _, _ := strings.Cut(string(text), " ")
		nanoseconds, _ := strconv.ParseInt(first, 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}
