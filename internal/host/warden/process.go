package warden

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"hermes/internal/host"
)

const (
	killGrace    = 2 * time.Second
	startTimeout = time.Minute
	startMark    = "hermes-started "
)

// Announce is shell text that the leader of a new group runs just before it becomes the command.
const Announce = "echo " + startMark + "$$"

// Exec starts a command that prints Announce first, and returns the client that carries it.
type Exec func(ctx context.Context, command host.Command) (host.Process, error)

// Start starts a command in the warden's care.
func (w *Warden) Start(ctx context.Context, command host.Command) (host.Process, error) {
	client, group, err := w.exec.start(ctx, command)
	if err != nil {
		return nil, err
	}
	w.tell("watch", group)
	p := &process{Process: client, warden: w, group: group, exited: make(chan struct{})}
	go p.reap()
	return p, nil
}

func (exec Exec) start(ctx context.Context, command host.Command) (_ host.Process, group int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	process, err := exec(ctx, command)
	if err != nil {
		return nil, 0, err
	}
	stop := context.AfterFunc(ctx, func() { _ = process.Kill() })
	stdout := bufio.NewReader(process.Stdout())
	var said, line string
	for err == nil && group <= 1 {
		line, err = stdout.ReadString('\n')
		if number, found := strings.CutPrefix(line, startMark); found {
			group, _ = strconv.Atoi(strings.TrimSpace(number))
		}
		said += line
	}
	if err == nil && stop() {
		return buffered{process, stdout}, group, nil
	}
	defer process.Close()
	more, _ := io.ReadAll(io.LimitReader(process.Stderr(), 1000))
	_ = process.Kill()
	if ctx.Err() != nil {
		return nil, 0, context.Cause(ctx)
	} else if _, err := process.Wait(); err != nil {
		said += err.Error()
	}
	return nil, 0, fmt.Errorf("cannot start a process there: %s", strings.TrimSpace(said+string(more)))
}

// buffered is a process whose first line has been read.
type buffered struct {
	host.Process
	stdout io.Reader
}

func (b buffered) Stdout() io.Reader { return b.stdout }

// process is a command in the sandbox. A client carries its streams and exit
// code, but killing the client would leave the command running.
type process struct {
	host.Process
	warden *Warden
	group  int
	killed atomic.Bool

	exited chan struct{}
	code   int
	err    error
}

func (p *process) reap() {
	defer close(p.exited)
	p.code, p.err = p.Process.Wait()
	if p.code == 0 && p.err == nil {
		p.warden.tell("forget", p.group)
		return
	}
	// The code may be the client's own. Then the command is still there, and out of reach.
	if err := p.warden.ask("orphan", p.group); err != nil && !p.killed.Load() {
		p.err = err
	} else if err == nil {
		p.warden.tell("forget", p.group)
	}
}

func (p *process) Wait() (int, error) {
	<-p.exited
	return p.code, p.err
}

func (p *process) Kill() error {
	select {
	case <-p.exited: // the number may be someone else's by now
		return nil
	default:
	}
	p.killed.Store(true)
	// The client stays while nobody reads its output.
	time.AfterFunc(killGrace, func() { _ = p.Process.Kill() })
	return p.warden.ask("kill", p.group)
}
