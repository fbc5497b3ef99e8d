package cloudtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"

	"hermes/internal/realtest"
)

// NeedMachines skips a test where a Machine cannot run.
func NeedMachines(t testing.TB) {
	t.Helper()
	m, err := Boot(t.TempDir())
	if err != nil {
		realtest.Missing(t, "no namespace can be made here: "+err.Error())
	}
	m.Halt()
}

// Machine is what a stand-in runs a sandbox's commands on. It has its own processes and no
// network, and sees this machine's files with a home of its own.
type Machine struct {
	home  string
	init  *exec.Cmd
	Halt  func() // ends every process
	Ended context.Context
}

// Boot starts a machine.
func Boot(home string) (*Machine, error) {
	m := &Machine{home: home, init: exec.Command("unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "sh", "-c", "echo; cat; :")}
	var said bytes.Buffer
	m.init.Stderr = &said
	plug, _ := m.init.StdinPipe()
	output, _ := m.init.StdoutPipe()
	if err := errors.Join(os.MkdirAll(home+"/.tmp", 0o700), m.init.Start()); err != nil {
		return nil, err
	}
	ended, end := context.WithCancel(context.Background())
	m.Ended, m.Halt = ended, sync.OnceFunc(func() {
		end()
		plug.Close()
		_ = m.init.Wait()
	})
	if _, err := output.Read(make([]byte, 1)); err != nil {
		m.Halt()
		return nil, errors.New(said.String())
	}
	return m, nil
}

// Command is one that a stand-in has started.
type Command struct {
	Stdin io.WriteCloser
	Done  chan struct{} // closed when Code is set and the output has ended
	Code  int

	cmd     *exec.Cmd
	feeding sync.Mutex
	fed     int
}

// Start starts a command.
func (m *Machine) Start(args []string, stdout, stderr io.Writer) (*Command, error) {
	space := fmt.Sprintf("/proc/%d/ns/", m.init.Process.Pid)
	// A real machine does not inherit the signals that the test was started ignoring.
	enter := []string{"--default-signal", "nsenter", "--preserve-credentials", "--user=" + space + "user", "--net=" + space + "net", "--mount=" + space + "mnt", "--pid=" + space + "pid_for_children", "--"}
	c := &Command{cmd: exec.Command("env", slices.Concat(enter, args)...), Done: make(chan struct{})}
	c.cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + m.home, "TMPDIR=" + m.home + "/.tmp"}
	c.cmd.Stdout, c.cmd.Stderr, c.cmd.SysProcAttr = stdout, stderr, &syscall.SysProcAttr{Setsid: true}
	c.Stdin, _ = c.cmd.StdinPipe()
	if err := errors.Join(m.Ended.Err(), c.cmd.Start()); err != nil {
		return nil, err
	}
	go func() {
		_ = c.cmd.Wait()
		c.Code = c.cmd.ProcessState.ExitCode()
		close(c.Done)
	}()
	return c, nil
}

// Feed writes the part of data, which starts at offset, that has not been written.
func (c *Command) Feed(offset int, data []byte) (total int, _ error) {
	c.feeding.Lock()
	defer c.feeding.Unlock()
	if offset > c.fed {
		return c.fed, fmt.Errorf("offset %d is past the %d bytes written", offset, c.fed)
	}
	n, err := c.Stdin.Write(data[min(len(data), c.fed-offset):])
	c.fed += n
	return c.fed, err
}

// Log keeps a command's output for any number of readers.
type Log struct {
	mu     sync.Mutex
	chunks [][]byte
	grown  chan struct{}
}

func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.chunks = append(l.chunks, bytes.Clone(data)); l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
	return len(data), nil
}

// Follow yields each write from the first on, until done is closed or ctx ends.
func (l *Log) Follow(ctx context.Context, done <-chan struct{}, yield func([]byte) bool) {
	for next, last := 0, false; ; {
		l.mu.Lock()
		if l.grown == nil {
			l.grown = make(chan struct{})
		}
		chunks, grown := l.chunks[next:], l.grown
		l.mu.Unlock()
		for _, chunk := range chunks {
			if next++; !yield(chunk) {
				return
			}
		}
		if last {
			return
		}
		select {
		case <-grown:
		case <-done:
			last = true
		case <-ctx.Done():
			return
		}
	}
}

// WriterFunc is an io.Writer that never fails.
type WriterFunc func([]byte)

func (w WriterFunc) Write(data []byte) (int, error) {
	w(data)
	return len(data), nil
}
