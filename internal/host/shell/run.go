package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"
)

// DefaultFloodLimit is how much output a foreground command may print before it is stopped.
const DefaultFloodLimit = 1 << 30

// Why a command was stopped, besides the end of its context.
var (
	ErrTimeout = errors.New("timed out")
	ErrFlood   = errors.New("printed too much")
)

// Request is a command to run.
type Request struct {
	Command string
	// Dir, if set, is an absolute directory for this command alone.
	Dir string
	// PTY gives the command a terminal. Such a command does not change the shell's state.
	PTY bool

	// The rest applies to Run only.
	// Prelude runs first in the same process, where the command cannot read it. It takes a POSIX shell and no PTY.
	Prelude    string
	Output     io.Writer     // gets standard output and standard error, merged
	Timeout    time.Duration // zero for none
	FloodLimit int64         // zero for DefaultFloodLimit
}

// Result is how a command ended.
type Result struct {
	ExitCode int
	// Stopped is why the command did not reach its end: ErrTimeout, ErrFlood, the cause of
	// the context's end, or the loss of the shell. ExitCode then means nothing.
	Stopped error
	// DirGone is set when the command deleted its directory, and the shell moved to a parent.
	DirGone bool
}

// Run runs a command with an empty standard input. An error means that it did not run.
func (s *Shell) Run(ctx context.Context, request Request) (Result, error) {
	if err := request.check(); err != nil {
		return Result{}, err
	}
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return Result{}, err
	}
	defer leave()
	switch windows, err := s.speaksPowerShell(ctx); {
	case err != nil:
		return Result{}, err
	case windows:
		return s.runPowerShell(ctx, request)
	case request.PTY:
		return s.runOnTerminal(ctx, request)
	}

	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return Result{}, context.Cause(ctx)
	}
	result, strays, err := s.runInTurn(ctx, request)
	// The caller need not wait while the shell gets ready for the next command.
	s.workers.Go(func() {
		s.settle(strays)
		<-s.turn
	})
	return result, err
}

func (r Request) check() error {
	if strings.Contains(r.Command+r.Dir+r.Prelude, "\x00") {
		return errors.New(`a shell cannot take a NUL byte in a command; write it as printf '\0'`)
	}
	return nil
}

// limit returns the output for r, and a context that ends when r passes its limits.
func (r Request) limit(ctx context.Context) (context.Context, io.Writer, func()) {
	ctx, stop := context.WithCancelCause(ctx)
	output := &floodGuard{r.Output, cmp.Or(r.FloodLimit, DefaultFloodLimit), stop}
	if r.Timeout == 0 {
		return ctx, output, func() { stop(nil) }
	}
	timer := time.AfterFunc(r.Timeout, func() { stop(ErrTimeout) })
	return ctx, output, func() { timer.Stop(); stop(nil) }
}

type floodGuard struct {
	output io.Writer
	room   int64
	stop   context.CancelCauseFunc
}

func (g *floodGuard) Write(data []byte) (int, error) {
	if g.room -= int64(len(data)); g.room < 0 {
		g.stop(ErrFlood)
	}
	return g.output.Write(data)
}

func (s *Shell) runInTurn(ctx context.Context, request Request) (result Result, strays bool, err error) {
	dir, restore := s.place()
	dir = cmp.Or(request.Dir, dir)
	if err := s.ensureReady(ctx, restore); err != nil {
		return Result{}, false, err
	}
	current := s.current
	defer current.setSink(io.Discard)
	limited, output, cancel := request.limit(ctx)
	defer cancel()

	out, err := current.run(limited, dir, request, output)
	if err != nil {
		result.Stopped = context.Cause(limited)
		if result.Stopped == nil {
			result.Stopped = fmt.Errorf("the shell was lost, so the outcome is unknown: %w", err)
		}
		current.stop()
		s.discard()
		current.drain()
		return result, false, nil
	}
	if out.noDir {
		return Result{}, false, s.noDir(ctx, request, dir)
	}
	result.ExitCode = out.code
	state, complete := parseSnapshot(out.state, current.key)
	if !complete {
		return result, false, nil
	}
	if state != s.last {
		s.last, restore = state, state.restoreScript(current.baseline)
	}
	switch {
	case request.Dir != "":
		dir = s.Dir()
	case state.dirGone:
		dir, result.DirGone = s.nearestDir(ctx, cmp.Or(state.dir, dir)), true
	case path.IsAbs(state.dir):
		dir = state.dir
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dir, s.restore = dir, restore
	return result, state.strays, nil
}

// ensureReady leaves a live supervisor in s.current. A dead one is replaced here, before the
// command is sent: after that, there is no knowing whether it ran.
func (s *Shell) ensureReady(ctx context.Context, restore string) (err error) {
	if s.current != nil && time.Since(s.current.lastUsed) > time.Second {
		if _, err := s.current.ping(ctx); err != nil {
			s.discard()
		}
	}
	if s.current == nil {
		if s.current, err = startSupervisor(ctx, s.host, s.env); err != nil {
			return err
		}
		if _, err = s.current.prepare(ctx, restore); err != nil {
			s.discard()
			return fmt.Errorf("cannot start a shell on %s: %w", s.host.Name(), err)
		}
	}
	if ctx.Err() != nil {
		s.discard()
		return context.Cause(ctx)
	}
	return nil
}

func (s *Shell) settle(strays bool) {
	if s.current == nil {
		return
	}
	_, restore := s.place()
	switch busy, err := s.current.prepare(s.tidying, restore); {
	case err != nil:
		s.discard()
	case busy || strays:
		s.park(s.current)
		s.current = nil
	}
}

// noDir explains why a command did not run. It is never run in another directory instead.
func (s *Shell) noDir(ctx context.Context, request Request, dir string) error {
	problem := fmt.Sprintf("nothing ran: the directory %s does not exist or cannot be entered", dir)
	if request.Dir != "" {
		return errors.New(problem)
	}
	parent := s.nearestDir(ctx, path.Dir(dir))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dir = parent
	return fmt.Errorf("%s; the shell is now in %s", problem, parent)
}

// nearestDir returns dir or its closest ancestor that exists.
func (s *Shell) nearestDir(ctx context.Context, dir string) string {
	files, err := s.host.Files(ctx)
	for ; err == nil && dir != path.Dir(dir); dir = path.Dir(dir) {
		if info, err := files.Stat(dir); err == nil && info.IsDir() {
			break
		}
	}
	return dir
}

func (s *Shell) runOnTerminal(ctx context.Context, request Request) (Result, error) {
	limited, output, cancel := request.limit(ctx)
	defer cancel()
	job, err := s.launch(ctx, request, output)
	if err != nil {
		return Result{}, err
	}
	defer job.detachOutput()
	_ = job.CloseInput()
	select {
	case <-job.Done():
		return Result{ExitCode: job.code, Stopped: job.err}, nil
	case <-limited.Done():
		job.Kill()
		return Result{Stopped: context.Cause(limited)}, nil
	}
}
