// Package warden looks after processes in a container or sandbox that is reached through a client,
// such as docker exec. Killing the client leaves its command running, so a shell in there does it.
package warden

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

var errGone = errors.New("the container or sandbox is gone, or does not answer")

// Warden is the Go end of warden.sh.
type Warden struct {
	Facts host.Facts
	Cache string // a folder for our own files

	exec    Exec
	process host.Process
	asking  sync.Mutex
	lines   chan string
	gone    chan struct{}
	dismiss func()
}

// Post starts a warden. Prelude is shell text that it runs first, where `pinged() {…}` says what to do at each Ping.
func Post(ctx context.Context, exec Exec, prelude string) (*Warden, error) {
	process, _, err := exec.start(ctx, host.Command{Args: []string{"/bin/sh", "-c", `eval "$_h_WARDEN"`}, Env: []string{"_h_WARDEN=pinged() { :; }\n" + prelude + "\n" + wardenScript}})
	if err != nil {
		return nil, err
	}
	w := &Warden{exec: exec, process: process, lines: make(chan string), gone: make(chan struct{})}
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
	if err != nil || len(facts) < 6 {
		w.dismiss()
		return nil, errGone
	}
	w.Facts = host.Facts{OS: "linux", Release: facts[0], Hostname: facts[1], User: facts[2], Home: facts[3], Arch: host.GoArch(facts[5])}
	w.Cache = facts[4]
	return w, nil
}

// Dismiss ends the warden, and so all that it started.
func (w *Warden) Dismiss() { w.dismiss() }

// Ping proves that the warden is there. One that does not answer is dismissed.
func (w *Warden) Ping() error { return w.ask("ping", 0) }

// Alive is false once the warden is known to be gone.
func (w *Warden) Alive() bool {
	select {
	case <-w.gone:
		return false
	default:
		return true
	}
}

// tell needs no answer: a warden that misses it has gone with its container.
func (w *Warden) tell(verb string, group int) { _, _ = fmt.Fprintln(w.process.Stdin(), verb, group) }

func (w *Warden) ask(verb string, group int) error {
	w.asking.Lock()
	defer w.asking.Unlock()
	w.tell(verb, group)
	_, err := w.answer()
	return err
}

func (w *Warden) answer() (string, error) {
	select {
	case line := <-w.lines:
		return line, nil
	case <-w.gone:
	case <-time.After(wardenTimeout):
		w.dismiss()
	}
	return "", errGone
}
