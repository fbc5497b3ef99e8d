package shell

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hermes/internal/host"
)

//go:embed supervisor.sh
var supervisorScript string

const (
	answerTimeout = 30 * time.Second // for a shell that is not running a command
	stopGrace     = time.Second      // between TERM and KILL
	maxReport     = 16 << 20
)

var errShellEnded = errors.New("the shell ended")

// supervisor is the Go end of supervisor.sh. One goroutine uses it at a time.
type supervisor struct {
	host    host.Host
	process host.Process
	key     string

	reports chan report   // closed when no more can come
	markers chan struct{} // one for the end of each command's output
	exited  chan struct{}
	lost    error         // why its exit was not seen; set before exited is closed
	quit    chan struct{} // closed when nobody reads reports any more

	mu   sync.Mutex
	sink io.Writer // where output goes

	baseline snapshot     // the state that it started with
	restore  string       // the script that it holds
	next     string       // the process group of the next command; "" if it has none of its own
	group    string       // the process group that it watches
	running  *atomic.Bool // as far as it knows, a command runs in that group
	lastUsed time.Time
}

// report is one message from the shell.
type report struct{ kind, text string }

// launcher returns the command that runs a script held in the environment, where, unlike
// arguments, ps does not show it.
func launcher(expansion string) []string {
	const choose = `command -v bash >/dev/null && exec bash --norc -c "$1" bash; eval "set --; $1"`
	return []string{"/bin/sh", "-c", choose, "sh", `eval "` + expansion + `"`}
}

func startSupervisor(ctx context.Context, h host.Host, env []string) (*supervisor, error) {
	var script strings.Builder
	for line := range strings.Lines(supervisorScript) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "#") {
			script.WriteString(line + " ")
		}
	}
	key, running := rand.Text(), new(atomic.Bool)
	process, err := h.Start(ctx, host.Command{
		Args: launcher("$_h_SCRIPT"),
		Dir:  "/",
		Idle: func() bool { return !running.Load() },
		Env:  append([]string{"_h_SCRIPT=" + script.String(), "_h_KEY=" + key, "_h_NL=\n"}, env...),
	})
	if err != nil {
		return nil, fmt.Errorf("cannot start a shell on %s: %w", h.Name(), err)
	}
	s := &supervisor{
		host: h, process: process, key: key, running: running, sink: io.Discard,
		reports: make(chan report, 8), markers: make(chan struct{}, 1),
		exited: make(chan struct{}), quit: make(chan struct{}),
	}
	go func() {
		// Detached processes may outlive the shell, and a closed pipe would end them.
		var streams sync.WaitGroup
		streams.Go(s.readOutput)
		streams.Go(s.readReports)
		_, s.lost = process.Wait()
		close(s.exited)
		streams.Wait()
		process.Close()
	}()

	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	text, err := s.await(ctx, "state")
	if err == nil {
		s.baseline, _ = parseSnapshot(text, key)
		err = s.awaitMarker(ctx) // what came before it is a login banner
	}
	if err != nil {
		s.release()
		return nil, fmt.Errorf("cannot start a shell on %s: %w", h.Name(), err)
	}
	return s, nil
}

func (s *supervisor) readReports() {
	scanner := bufio.NewScanner(s.process.Stderr())
	scanner.Buffer(make([]byte, 8<<10), maxReport)
	scanner.Split(func(data []byte, _ bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, 0); end >= 0 {
			return end + 1, data[:end], nil
		}
		return 0, nil, nil
	})
	for scanner.Scan() {
		if message, ours := strings.CutPrefix(scanner.Text(), s.key+" "); ours {
			kind, text, _ := strings.Cut(message, " ")
			select {
			case s.reports <- report{kind, text}:
			case <-s.quit:
			}
		}
	}
	close(s.reports)
	_, _ = io.Copy(io.Discard, s.process.Stderr())
}

// readOutput passes output to the sink. A marker ends that sink's share.
func (s *supervisor) readOutput() {
	defer close(s.markers)
	marker := []byte("\x00" + s.key + "\x00")
	buffer, held := make([]byte, 32<<10), 0
	for {
		n, err := s.process.Stdout().Read(buffer[held:])
		data := buffer[:held+n]
		if before, _, found := bytes.Cut(data, marker); found {
			s.write(before)
			s.setSink(io.Discard)
			select {
			case s.markers <- struct{}{}:
			default:
			}
			data = nil
		}
		// Hold back what may be the start of a marker.
		for held = min(len(data), len(marker)-1); !bytes.HasSuffix(data, marker[:held]); {
			held--
		}
		s.write(data[:len(data)-held])
		copy(buffer, data[len(data)-held:])
		if err != nil {
			return
		}
	}
}

func (s *supervisor) write(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = s.sink.Write(data)
}

func (s *supervisor) setSink(sink io.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sink = sink
}

// send writes lines of shell. The padding keeps bash from taking the newline for the rest
// of a broken UTF-8 character.
func (s *supervisor) send(ctx context.Context, lines ...string) error {
	text := strings.Join(lines, "    \n") + "    \n"
	// Only closing ends a write to a shell that has stopped reading. One that has just got through
	// must not be taken for that: the shell would hang up on a command that is owed a TERM.
	written := make(chan struct{})
	defer close(written)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-written:
		case <-time.After(stopGrace):
			s.process.Stdin().Close()
		}
	})()
	_, err := io.WriteString(s.process.Stdin(), text)
	return err
}

func (s *supervisor) receive(ctx context.Context) (report, error) {
	select {
	case r, open := <-s.reports:
		if !open {
			return r, s.whyEnded()
		}
		return r, nil
	case <-ctx.Done():
		return report{}, context.Cause(ctx)
	}
}

// whyEnded tells a host that has gone from a shell that has.
func (s *supervisor) whyEnded() error {
	select {
	case <-s.exited:
		if s.lost != nil {
			return fmt.Errorf("host %s: %w", s.host.Name(), s.lost)
		}
	case <-time.After(5 * stopGrace):
	}
	return errShellEnded
}

// await skips to the next report of a kind.
func (s *supervisor) await(ctx context.Context, kind string) (string, error) {
	for {
		if r, err := s.receive(ctx); err != nil || r.kind == kind {
			return r.text, err
		}
	}
}

func (s *supervisor) awaitMarker(ctx context.Context) error {
	select {
	case <-s.markers:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// ping proves that the shell is alive, and tells whether its watched group has processes.
func (s *supervisor) ping(ctx context.Context) (busy bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if err := s.send(ctx, "_h_ping living"); err != nil {
		return false, err
	}
	s.running.Store(false)
	group, err := s.await(ctx, "pong")
	return group != "", err
}

// prepare has the subshell for the next command forked, and tells whether the last command
// left processes in its group.
func (s *supervisor) prepare(ctx context.Context, restore string) (busy bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	line := ":"
	if restore != s.restore {
		line, s.restore = "_h_restore="+quoteLine(restore), restore
	}
	if err := s.send(ctx, line, "_h_ping"); err != nil {
		return false, err
	}
	s.running.Store(false)
	for pending := 2; pending > 0; {
		r, err := s.receive(ctx)
		switch {
		case err != nil:
			return false, err
		case r.kind == "ready":
			s.next = r.text
			pending--
		case r.kind == "pong":
			busy = r.text != ""
			pending--
		}
	}
	s.lastUsed = time.Now()
	return busy, nil
}

// outcome is how a command ended.
type outcome struct {
	code  int
	noDir bool   // its directory could not be entered, so it did not run
	state string // empty if it could not report
}

// run runs one command in the prepared subshell.
func (s *supervisor) run(ctx context.Context, dir string, request Request, output io.Writer) (outcome, error) {
	var out outcome
	s.setSink(output)
	line := "_h_dir=" + quoteLine(dir) + " _h_command=" + quoteLine(request.Command)
	if request.Prelude != "" {
		line += "; eval " + quoteLine(request.Prelude) + " 7>&-"
	}
	if err := s.send(ctx, s.watch(s.next), line); err != nil {
		return out, err
	}
	for {
		r, err := s.receive(ctx)
		switch {
		case err != nil:
			return out, err
		case r.kind == "state":
			out.state = r.text
		case r.kind == "nodir":
			out.noDir = true
		case r.kind == "done":
			out.code, _ = strconv.Atoi(r.text)
			return out, s.awaitMarker(ctx)
		}
	}
}

// watch returns the line that makes group the one to signal, also when Hermes is gone.
func (s *supervisor) watch(group string) string {
	s.running.Store(true)
	if s.group = group; group == "" {
		return "_h_group=$$ _h_running=1"
	}
	return "_h_group=" + group + " _h_running=1"
}

// stop ends the watched group, leaving it a moment to remove its lock files. The signals go
// through the shell, since a sandbox may not accept them from anywhere else.
func (s *supervisor) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*stopGrace)
	defer cancel()
	err := s.send(ctx, "_h_signal TERM; _h_signal CONT")
	if s.group == "" { // the shell is in the group too, so there is no telling when the rest is gone
		grace, cancel := context.WithTimeout(ctx, stopGrace)
		defer cancel()
		_ = s.awaitMarker(grace)
		_ = s.send(ctx, "_h_signal KILL")
		_ = s.process.Kill()
		return
	}
	busy := true
	for deadline := time.Now().Add(stopGrace); err == nil && busy && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
		busy, err = s.ping(ctx)
	}
	if err == nil {
		err = s.send(ctx, "_h_signal KILL")
	}
	if err != nil {
		s.killFromOutside()
	}
}

func (s *supervisor) killFromOutside() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*stopGrace)
	defer cancel()
	process, err := s.host.Start(ctx, host.Command{Args: []string{"/bin/sh", "-c", `kill -KILL -"$0"`, s.group}, Dir: "/"})
	if err == nil {
		defer process.Close()
		_, _ = process.Wait()
	}
}

// release ends the shell, which hangs up on its watched group as a closing terminal would.
func (s *supervisor) release() {
	close(s.quit)
	s.process.Stdin().Close()
	// Killing it would also end what was meant to stay (nohup) in a group that it shares with its
	// commands, so a shell that is only slow to go is left to do so.
	overdue := time.AfterFunc(answerTimeout, func() { _ = s.process.Kill() })
	patience := stopGrace
	if s.running.Load() { // it takes a second itself before it kills what outlived the hang-up
		patience = 10 * stopGrace
	}
	select {
	case <-s.exited:
		overdue.Stop()
	case <-time.After(patience):
		if s.running.Load() {
			overdue.Reset(0)
		}
	}
}

// quoteLine is host.Quote on a single line, for supervisor.sh.
func quoteLine(text string) string { return strings.ReplaceAll(host.Quote(text), "\n", `'"$_h_nl"'`) }

// drain waits a moment for the last output of a stopped command.
func (s *supervisor) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), drainGrace)
	defer cancel()
	_ = s.awaitMarker(ctx)
}
