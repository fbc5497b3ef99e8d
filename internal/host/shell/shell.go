// Package shell keeps one conversation's place on a host: its directory, its exported
// variables and its background processes. It needs only a POSIX sh there, or
// PowerShell on Windows.
package shell

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hermes/internal/host"
)

// ErrClosed is returned by a Shell after Close.
var ErrClosed = errors.New("the shell is closed")

const (
	parkedCheck = 10 * time.Second
	maxParked   = 64
)

// Shell belongs to one session, caller and host. It is safe for concurrent use; commands
// take turns.
type Shell struct {
	host  host.Host
	env   []string
	facts atomic.Pointer[host.Facts]

	life    context.Context
	end     context.CancelCauseFunc
	tidying context.Context // outlasts life by a moment, for the exchange that follows a command
	endTidy context.CancelFunc
	workers sync.WaitGroup // what Close waits for

	turn    chan struct{} // held while running a command or preparing for the next one
	current *supervisor   // guarded by turn
	last    snapshot      // guarded by turn

	mu      sync.Mutex
	dir     string
	restore string // shell text that brings back exports, functions and the umask
	jobs    []*Job
	parked  []*supervisor
}

// New returns a shell that will start in dir, an absolute path on h, with env (NAME=value)
// added to the host's environment. No process starts until a command needs one.
func New(h host.Host, dir string, env []string) *Shell {
	unattended := []string{
		"PAGER=cat", "GIT_PAGER=cat", "SYSTEMD_PAGER=cat", "AWS_PAGER=", "GIT_EDITOR=true",
		"GIT_TERMINAL_PROMPT=0", "DEBIAN_FRONTEND=noninteractive", "PYTHONUNBUFFERED=1",
	}
	s := &Shell{host: h, dir: dir, env: append(unattended, env...), turn: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.tidying, s.endTidy = context.WithCancel(context.Background())
	return s
}

// Host is where the shell runs.
func (s *Shell) Host() host.Host { return s.host }

// Dir is the current directory.
func (s *Shell) Dir() string {
	dir, _ := s.place()
	return dir
}

func (s *Shell) place() (dir, restore string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dir, s.restore
}

// Close ends the shell and its background processes. What commands left running with & is
// hung up on, so only what ignores that (nohup) or has left the group (setsid) goes on.
func (s *Shell) Close() error {
	s.mu.Lock()
	s.end(ErrClosed)
	s.mu.Unlock()
	defer time.AfterFunc(stopGrace, s.endTidy).Stop()
	s.workers.Wait()

	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.discard()
	return nil
}

// enter registers work for Close to wait for, and returns a context that Close cancels.
func (s *Shell) enter(ctx context.Context) (_ context.Context, leave func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil, nil, ErrClosed
	}
	s.workers.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.life, func() { cancel(ErrClosed) })
	return ctx, func() { stop(); cancel(nil); s.workers.Done() }, nil
}

func (s *Shell) discard() {
	if s.current != nil {
		s.current.release()
		s.current = nil
	}
}

// park sets aside a supervisor whose group still has processes, until they end or the shell
// closes. Their output stays out of later commands, and later timeouts do not reach them.
func (s *Shell) park(parked *supervisor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parked = append(s.parked, parked); len(s.parked) > maxParked {
		s.parked[0].process.Stdin().Close()
		s.parked = slices.Delete(s.parked, 0, 1)
	}
	s.workers.Go(func() {
		for busy := true; busy; {
			select {
			case <-s.life.Done():
				busy = false
			case <-time.After(parkedCheck):
				found, err := parked.ping(s.life)
				busy = err == nil && (found || parked.group == "")
			}
		}
		parked.release()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.parked = slices.DeleteFunc(s.parked, func(p *supervisor) bool { return p == parked })
	})
}
