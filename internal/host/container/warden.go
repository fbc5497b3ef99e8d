package container

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"hermes/internal/host"
)

//go:embed warden.sh
var wardenScript string

const wardenTimeout = 10 * time.Second

var errGone = errors.New("the container is gone, or does not answer")

// warden is the Go end of warden.sh.
type warden struct {
	process host.Process
	asking  sync.Mutex
	lines   chan string
	gone    chan struct{}
	dismiss func()
}

// postWarden starts the warden of c, and takes the facts from it.
func (h *Host) postWarden(ctx context.Context, c *connection) error {
	process, _, err := h.exec(ctx, c.id, host.Command{Args: []string{"/bin/sh", "-c", `eval "$_h_WARDEN"`}, Env: []string{"_h_WARDEN=" + wardenScript}})
	if err != nil {
		return err
	}
	w := &warden{process: process, lines: make(chan string), gone: make(chan struct{})}
	w.dismiss = sync.OnceFunc(func() {
		close(w.gone)
		process.Stdin().Close()
	})
	go func() { _, _ = io.Copy(io.Discard, process.Stderr()) }()
	go func() {
		defer process.Close()
		defer w.dismiss()
		for lines := bufio.NewScanner(process.Stdout()); lines.Scan(); {
			select {
			case w.lines <- lines.Text():
			case <-w.gone:
			}
		}
	}()
	line, err := w.answer()
	facts := strings.Split(line, "\t")
	if err != nil || len(facts) < 5 {
		w.dismiss()
		return errGone
	}
	c.warden, c.cache = w, facts[4]
	c.facts.Release, c.facts.Hostname, c.facts.User, c.facts.Home = facts[0], facts[1], facts[2], facts[3]
	return nil
}

func (w *warden) alive() bool {
	select {
	case <-w.gone:
		return false
	default:
		return true
	}
}

// tell needs no answer: a warden that misses it has gone with its container.
func (w *warden) tell(verb string, group int) { _, _ = fmt.Fprintln(w.process.Stdin(), verb, group) }

func (w *warden) ask(verb string, group int) error {
	w.asking.Lock()
	defer w.asking.Unlock()
	w.tell(verb, group)
	_, err := w.answer()
	return err
}

func (w *warden) answer() (string, error) {
	select {
	case line := <-w.lines:
		return line, nil
	case <-w.gone:
	case <-time.After(wardenTimeout):
		w.dismiss()
	}
	return "", errGone
}
