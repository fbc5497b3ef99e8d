package shell

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hermes/internal/host"
)

const (
	maxJobs    = 64
	jobLogSize = 200_000
	jobKept    = 30 * time.Minute // after it ends

	// drainGrace of silence ends the wait for output that a leftover process holds open, and
	// maxDrainWaits of them end it for one that never stops printing.
	drainGrace    = 300 * time.Millisecond
	maxDrainWaits = 10
	// scriptPiece stays under Linux's 128 KiB for one environment variable.
	scriptPiece = 100_000
)

// Job is a background process.
type Job struct {
	ID      string
	Command string
	Dir     string
	PID     int // on the host
	Started time.Time

	process host.Process
	kill    func()
	writing chan struct{} // held during a write to the input

	done  chan struct{} // closed once the next three are set
	ended time.Time
	code  int
	err   error

	writes atomic.Int64 // how often output has arrived

	mu     sync.Mutex
	output io.Writer // if set, gets the output in place of log
	log    []byte
	total  int64
}

// Start starts a background process from the shell's directory and exports.
func (s *Shell) Start(ctx context.Context, request Request) (*Job, error) {
	if err := request.check(); err != nil {
		return nil, err
	}
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	if err := s.makeRoom(); err != nil {
		return nil, err
	}
	job, err := s.launch(ctx, request, nil)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = append(s.jobs, job)
	return job, nil
}

// Jobs returns the background processes that run or ended lately, oldest first.
func (s *Shell) Jobs() []*Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = slices.DeleteFunc(s.jobs, func(j *Job) bool { return j.Exited() && time.Since(j.ended) > jobKept })
	return slices.Clone(s.jobs)
}

func (s *Shell) makeRoom() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.jobs) < maxJobs {
		return nil
	}
	oldest := slices.IndexFunc(s.jobs, (*Job).Exited)
	if oldest < 0 {
		return fmt.Errorf("%d background processes are running, which is the limit; end one first", maxJobs)
	}
	s.jobs = slices.Delete(s.jobs, oldest, oldest+1)
	return nil
}

// launch starts a process, and a supervisor that ends it should Hermes be killed.
func (s *Shell) launch(ctx context.Context, request Request, output io.Writer) (*Job, error) {
	if windows, err := s.speaksPowerShell(ctx); err != nil {
		return nil, err
	} else if windows {
		return s.launchPowerShell(ctx, request, output)
	}
	guard, err := startSupervisor(ctx, s.host, s.env)
	if err != nil {
		return nil, err
	}
	dir, restore := s.place()
	dir = cmp.Or(request.Dir, dir)
	process, err := s.host.Start(ctx, s.jobCommand(request, guard.key, dir, restore))
	if err != nil {
		guard.release()
		return nil, fmt.Errorf("cannot start the process on %s: %w", s.host.Name(), err)
	}
	go func() { _, _ = io.Copy(io.Discard, process.Stderr()) }()
	stdout := bufio.NewReader(process.Stdout())
	stop := context.AfterFunc(ctx, func() { _ = process.Kill() })
	pid, err := readPID(stdout, guard.key)
	stop()
	if err == nil && pid <= 1 {
		err = s.noDir(ctx, request, dir)
	}
	if err != nil {
		_ = process.Kill()
		process.Close()
		guard.release()
		return nil, err
	}
	_ = guard.send(s.tidying, guard.watch(strconv.Itoa(pid))) // without a guard, Kill still works

	job := newJob(request, dir, pid, process, output)
	go job.collect(stdout)
	s.guardJob(job, guard)
	return job, nil
}

func newJob(request Request, dir string, pid int, process host.Process, output io.Writer) *Job {
	var id [6]byte
	rand.Read(id[:])
	return &Job{
		ID: "proc_" + hex.EncodeToString(id[:]), Command: request.Command, Dir: dir, PID: pid, Started: time.Now(),
		process: process, output: output, writing: make(chan struct{}, 1), done: make(chan struct{}),
	}
}

// jobCommand passes the script in the environment, which leaves standard input to the command.
func (s *Shell) jobCommand(request Request, key, dir, restore string) host.Command {
	script := fmt.Sprintf(`exec 2>&1; cd %s 2>/dev/null || { echo %s 0; exit; }; echo %[2]s $$; `+
		`_h_restore=%s; eval "$_h_restore" 2>/dev/null; eval %s`,
		host.Quote(dir), key, quoteLine(restore), host.Quote(request.Command))
	env := append([]string{"_h_NL=\n"}, s.env...)
	if request.PTY {
		env = append(env, "TERM=xterm")
	}
	names, expansion := "_h_NL", ""
	for piece := range slices.Chunk([]byte(script), scriptPiece) {
		name := "_h_" + strconv.Itoa(len(env))
		env = append(env, name+"="+string(piece))
		names, expansion = names+" "+name, expansion+"$"+name
	}
	return host.Command{Args: launcher(`_h_nl=\$_h_NL; unset ` + names + "; " + expansion), Dir: "/", Env: env, PTY: request.PTY}
}

// readPID skips a login banner and returns the number that follows key.
func readPID(stdout *bufio.Reader, key string) (int, error) {
	for {
		line, err := stdout.ReadString('\n')
		if err != nil {
			return 0, fmt.Errorf("the process did not start: %w", err)
		}
		if _, number, found := strings.Cut(line, key); found {
			return strconv.Atoi(strings.TrimSpace(number))
		}
	}
}

// guardJob owns guard until the job's group is empty, or is killed, or the shell closes.
func (s *Shell) guardJob(job *Job, guard *supervisor) {
	killed, requestKill := context.WithCancel(context.Background())
	finished := make(chan struct{})
	job.kill = func() { requestKill(); <-finished }
	s.workers.Go(func() {
		defer close(finished)
		defer guard.release()
		for exited, busy := job.Done(), true; busy; {
			select {
			case <-killed.Done():
			case <-s.life.Done():
				if job.Exited() {
					_, _ = guard.ping(s.tidying)
					return // what it left behind is only hung up on
				}
			case <-exited:
				exited = nil
				busy, _ = guard.ping(s.tidying)
				continue
			case <-time.After(parkedCheck):
				if exited == nil {
					busy, _ = guard.ping(s.tidying)
				}
				continue
			}
			guard.stop()
			_ = job.process.Kill()
			select {
			case <-job.Done():
			case <-time.After(stopGrace):
			}
			return
		}
	})
}

func (j *Job) collect(stdout io.Reader) {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(jobLog{j}, stdout)
	}()
	j.code, j.err = j.process.Wait()
	j.ended = time.Now()
	// On a slow link, output is still on its way when the exit code is here.
	for seen, waits := int64(-1), 0; seen != j.writes.Load() && waits < maxDrainWaits; waits++ {
		seen = j.writes.Load()
		select {
		case <-drained:
			waits = maxDrainWaits
		case <-time.After(drainGrace):
		}
	}
	close(j.done)
	<-drained
	j.process.Close()
}

type jobLog struct{ *Job }

func (j jobLog) Write(data []byte) (int, error) {
	j.writes.Add(1)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.output != nil {
		return j.output.Write(data)
	}
	j.log = appendRolling(j.log, data, jobLogSize)
	j.total += int64(len(data))
	return len(data), nil
}

func (j *Job) detachOutput() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.output = io.Discard
}

// Log returns the latest output as plain text, and whether earlier output has been dropped.
func (j *Job) Log() (text string, dropped bool) { return j.Tail(jobLogSize) }

// Tail is Log for the last limit bytes.
func (j *Job) Tail(limit int) (text string, dropped bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	data := last(j.log, min(limit, jobLogSize))
	if dropped = int64(len(data)) < j.total; dropped {
		data = trimStart(data)
	}
	return strings.ReplaceAll(Plain(string(data)), "\r\n", "\n"), dropped
}

// Done is closed when the process has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Exited tells whether the process has ended.
func (j *Job) Exited() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// Wait returns the exit code. An error means that the outcome is unknown.
func (j *Job) Wait() (int, error) {
	<-j.done
	return j.code, j.err
}

// Kill ends the process and its group.
func (j *Job) Kill() { j.kill() }

// Send writes to the process's input.
func (j *Job) Send(ctx context.Context, data string) error {
	if j.Exited() {
		return errors.New("the process has ended")
	}
	select {
	case j.writing <- struct{}{}:
	case <-ctx.Done():
		return errors.New("the process has not read the earlier input, so nothing was sent")
	}
	written := make(chan error, 1)
	go func() {
		_, err := io.WriteString(j.process.Stdin(), data)
		<-j.writing
		written <- err
	}()
	select {
	case err := <-written:
		if err != nil {
			return fmt.Errorf("the process's input is closed: %w", err)
		}
		return nil
	case <-ctx.Done():
		return errors.New("the process is not reading its input; the data stays queued, so do not send it again")
	}
}

// CloseInput ends the process's input.
func (j *Job) CloseInput() error { return j.process.Stdin().Close() }
