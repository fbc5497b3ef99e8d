package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"hermes/internal/realtest"
)

var updateScreens = flag.Bool("update-screens", false, "rewrite the golden screens")

// pane is a shell in a tmux server of its own.
type pane struct {
	t      *testing.T
	u      *user
	socket string
}

const (
	ready      = "❯ Ask anything"
	shellReady = "sh>"
)

// tmux starts a shell, and types command at it.
func (u *user) tmux(width, height int, command string) *pane {
	realtest.Program(u.t, "tmux")
	dir, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	if err != nil {
		u.t.Fatal(err)
	}
	p := &pane{t: u.t, u: u, socket: filepath.Join(dir, "s")}
	u.model.Requests() // as in command
	u.write(filepath.Join(dir, "conf"), "set -g status off\nset -g history-limit 20000\nset -g escape-time 0\nset -g set-clipboard on\nset -g default-terminal screen-256color\n")
	p.do("-f", filepath.Join(dir, "conf"), "new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height), "-c", u.dir,
		"env", "PS1="+shellReady+" ", "PATH="+filepath.Dir(u.program)+":"+os.Getenv("PATH"), realtest.Program(u.t, "dash"), "-i")
	u.t.Cleanup(func() {
		pid := p.hermes()
		p.do("kill-server")
		eventually(u.t, "the end of hermes", func() bool {
			state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
			return pid == "" || len(state) == 0 || state[0] == 'Z'
		})
		os.RemoveAll(dir)
	})
	p.wait(shellReady)
	p.enter("clear; " + command)
	return p
}

func (p *pane) do(args ...string) string {
	p.t.Helper()
	command := exec.Command("tmux", append([]string{"-u", "-S", p.socket}, args...)...)
	command.Env = append([]string{"LANG=C.UTF-8", "SHELL=/bin/sh"}, p.u.env...)
	output, err := command.CombinedOutput()
	if err != nil {
		p.t.Fatalf("tmux %q: %v: %s", args, err, output)
	}
	return string(output)
}

func (p *pane) format(text string) string {
	return strings.TrimSpace(p.do("display-message", "-p", text))
}

// hermes returns the id of the shell's child, or "".
func (p *pane) hermes() string {
	pid, _ := exec.Command("pgrep", "-n", "-P", p.format("#{pane_pid}")).Output()
	return strings.TrimSpace(string(pid))
}

func (p *pane) keys(names ...string) { p.do(append([]string{"send-keys"}, names...)...) }
func (p *pane) write(text string)    { p.do("send-keys", "-l", "--", text) }

func (p *pane) enter(text string) {
	p.write(text)
	p.keys("Enter")
}

func (p *pane) paste(text string) {
	p.u.write(filepath.Join(filepath.Dir(p.socket), "paste"), text)
	p.do("load-buffer", filepath.Join(filepath.Dir(p.socket), "paste"))
	p.do("paste-buffer", "-p")
}

func (p *pane) screen() string     { return p.do("capture-pane", "-p") }
func (p *pane) scrollback() string { return p.do("capture-pane", "-p", "-S", "-") }

// until waits for a screen that is wanted, and returns it.
func (p *pane) until(what string, wanted func(screen string) bool) string {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if screen := p.screen(); wanted(screen) {
			return screen
		} else if time.Now().After(deadline) {
			p.t.Fatalf("the screen never showed %s\nIt shows:\n%s", what, screen)
		}
	}
}

// wait waits until all the texts are on the screen at once.
func (p *pane) wait(texts ...string) string {
	p.t.Helper()
	return p.until(fmt.Sprintf("%q", texts), func(screen string) bool {
		for _, text := range texts {
			if !strings.Contains(screen, text) {
				return false
			}
		}
		return true
	})
}

// idle waits until the texts are on the screen and nothing is running.
func (p *pane) idle(texts ...string) string {
	p.t.Helper()
	p.wait(texts...)
	return p.until("rest", func(screen string) bool {
		return strings.Contains(screen, ready) && !strings.Contains(screen, "esc stops")
	})
}

// steady hides what differs from run to run.
func steady(screen string) string {
	for _, pair := range [][2]string{
		{`(?m)  (\d+ms|[\d.]+s|\d+m\d+s)$`, ""}, {`Thought for \S+`, "Thought"}, {`[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]`, "*"}, {`… \w+s ·`, "… 0s ·"},
		{` +\w+s left`, "  TIME left"}, {` +剩余 \w+`, "  剩余 TIME"}, {`\d{8}_\d{6}_\w+`, "SESSION"}, {` /\S*/work\b`, " ~/work"},
	} {
		screen = regexp.MustCompile(pair[0]).ReplaceAllString(screen, pair[1])
	}
	return strings.TrimRight(screen, "\n") + "\n"
}

// golden waits until the screen is the one in testdata/screens. Inline, how far the terminal has scrolled
// depends on how the events were batched, so the scrollback from the banner on is compared.
func (p *pane) golden(name string) {
	p.t.Helper()
	file := filepath.Join("testdata", "screens", name+".txt")
	shown := func() string {
		if p.format("#{alternate_on}") == "1" {
			return steady(p.screen())
		}
		all := p.scrollback()
		return steady(all[max(strings.Index(all, "◆ Hermes"), 0):])
	}
	if *updateScreens {
		time.Sleep(time.Second)
		if err := os.WriteFile(file, []byte(shown()), 0o644); err != nil {
			p.t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if err != nil {
		p.t.Fatal(err)
	}
	p.until(file+":\n"+string(want), func(string) bool { return shown() == string(want) })
}
