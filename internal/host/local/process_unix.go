//go:build unix

package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/creack/pty"

	"hermes/internal/host"
)

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

type process struct {
	pid            int
	stdin          io.WriteCloser
	stdout, stderr io.Reader
	ours           []*os.File // our ends of the streams

	exited chan struct{}
	code   int
	err    error
}

// Start implements host.Host.
func (h *Host) Start(ctx context.Context, command host.Command) (host.Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// Never nil, which would mean this process's own environment.
	env := append(append([]string{}, h.env...), command.Env...)
	program, err := find(command.Args[0], cmp.Or(lookup(env, "PATH"), defaultPath))
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: program, Args: command.Args, Dir: command.Dir, Env: env,
		// A session of its own also keeps the process away from the user's terminal.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Setctty: command.PTY},
	}
	p := &process{exited: make(chan struct{})}
	connect := p.connectPipes
	if command.PTY {
		connect = p.connectTerminal
	}
	theirs, err := connect(cmd)
	defer closeAll(theirs)
	if err == nil {
		stopIgnoring(syscall.SIGHUP, syscall.SIGINT)
		err = cmd.Start()
	}
	if err != nil {
		closeAll(p.ours)
		return nil, err
	}
	p.pid = cmd.Process.Pid
	go p.reap(cmd)
	return p, nil
}

// find is exec.LookPath on the children's PATH rather than ours.
func find(program, path string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	for _, dir := range slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) }) {
		if found, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s: %w", program, exec.ErrNotFound)
}

// stopIgnoring catches and drops the signals that we were started ignoring, as under nohup.
// It makes no difference to us, but children would inherit an ignored one for good.
func stopIgnoring(signals ...os.Signal) {
	for _, s := range signals {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
}

func (p *process) connectPipes(cmd *exec.Cmd) (theirs []*os.File, err error) {
	for stream := range 3 {
		ours, other, err := os.Pipe()
		if err != nil {
			return theirs, err
		}
		if stream == 0 {
			ours, other = other, ours
		}
		p.ours, theirs = append(p.ours, ours), append(theirs, other)
	}
	p.stdin, p.stdout, p.stderr = p.ours[0], p.ours[1], p.ours[2]
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs[0], theirs[1], theirs[2]
	return theirs, nil
}

func (p *process) connectTerminal(cmd *exec.Cmd) (theirs []*os.File, err error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	p.ours = []*os.File{master}
	p.stdin, p.stdout, p.stderr = terminal{master}, terminal{master}, strings.NewReader("")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	return []*os.File{slave}, pty.Setsize(slave, &pty.Winsize{Rows: 40, Cols: 160})
}

func (p *process) reap(cmd *exec.Cmd) {
	defer close(p.exited)
	if err := cmd.Wait(); cmd.ProcessState == nil {
		p.err = err
		return
	}
	p.code = cmd.ProcessState.ExitCode()
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		p.code = 128 + int(status.Signal())
	}
}

func (p *process) Stdin() io.WriteCloser { return p.stdin }
func (p *process) Stdout() io.Reader     { return p.stdout }
func (p *process) Stderr() io.Reader     { return p.stderr }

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
	if err := syscall.Kill(-p.pid, syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}

func (p *process) Close() error {
	closeAll(p.ours)
	return nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// terminal gives the master side of a PTY the manners of a pipe.
type terminal struct{ master *os.File }

func (t terminal) Write(data []byte) (int, error) { return t.master.Write(data) }

func (t terminal) Read(data []byte) (int, error) {
	n, err := t.master.Read(data)
	if errors.Is(err, syscall.EIO) {
		err = io.EOF
	}
	return n, err
}

// Close types Ctrl-D twice: after an unfinished line, the first one only sends that line.
func (t terminal) Close() error {
	_, err := t.master.WriteString("\x04\x04")
	return err
}
