package container

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"hermes/internal/host"
)

const (
	killGrace = 2 * time.Second
	startMark = "hermes-started "
)

// Start implements host.Host. A container that is gone is brought back first; once a command
// has been sent, it is never sent again.
func (h *Host) Start(ctx context.Context, command host.Command) (host.Process, error) {
	c, err := h.connect(ctx)
	if err == nil && c.warden.ask("ping", 0) != nil {
		c, err = h.connect(ctx)
	}
	if err != nil {
		return nil, err
	}
	command.Env = slices.Concat(h.options.Forward, command.Env)
	client, group, err := h.exec(ctx, c.id, command)
	if err != nil {
		return nil, err
	}
	c.warden.tell("watch", group)
	p := &process{Process: client, warden: c.warden, group: group, exited: make(chan struct{})}
	go p.reap()
	return p, nil
}

// exec starts a command, and returns the engine's client and the command's process group.
//
// Each variable travels in the client's environment under a name of ours. So no value is on a
// command line, and none, such as PATH or DOCKER_HOST, means anything to the client.
func (h *Host) exec(ctx context.Context, id string, command host.Command) (_ host.Process, group int, _ error) {
	client := host.Command{Args: []string{"exec", "--interactive", "--detach-keys", "ctrl-@,ctrl-],ctrl-@,ctrl-^,ctrl-_"}, PTY: command.PTY}
	if command.PTY {
		client.Args = append(client.Args, "--tty")
	}
	script := `for _h_name in ` + proxyVariables + `; do eval "[ -n \"\$$_h_name\" ]" || unset $_h_name; done; `
	for i, pair := range command.Env {
		name := "_h_pass" + strconv.Itoa(i)
		client.Args, client.Env = append(client.Args, "--env", name), append(client.Env, name+"="+pair)
		script += `export "$` + name + `"; unset ` + name + "; "
	}
	script += `cd "$0" || exit; unset OLDPWD; echo ` + startMark + `$$; exec "$@"`
	client.Args = slices.Concat(client.Args, []string{id, "/bin/sh", "-c", script, cmp.Or(command.Dir, "/")}, command.Args)
	process, err := h.engine.start(ctx, client)
	if err != nil {
		return nil, 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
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
	}
	return nil, 0, fmt.Errorf("cannot start a process in the container: %s", strings.TrimSpace(said+string(more)))
}

// buffered is a process whose first line has been read.
type buffered struct {
	host.Process
	stdout io.Reader
}

func (b buffered) Stdout() io.Reader { return b.stdout }

// process is a command in the container. The engine's client carries its streams and exit
// code, but killing the client would leave the command running.
type process struct {
	host.Process
	warden *warden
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
