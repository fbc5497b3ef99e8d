package hosttest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"hermes/internal/host"
	"hermes/internal/host/shell"
)

// patience only turns a hang into a failure.
const patience = 30 * time.Second

type fixture struct {
	*testing.T
	host  host.Host
	files host.FS
	shell *shell.Shell
	dir   string
}

func newFixture(t *testing.T, h host.Host, dir string) *fixture {
	f := &fixture{T: t, host: h, dir: dir, shell: shell.New(h, dir, []string{"GIVEN=given"})}
	t.Cleanup(func() { f.shell.Close() })
	var err error
	f.files, err = h.Files(t.Context())
	f.must(err)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) is(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("got the error %v, want %v", err, want)
	}
}

func (f *fixture) equal(got, want any) {
	f.Helper()
	if got != want {
		f.Errorf("got %#v, want %#v", got, want)
	}
}

func (f *fixture) start(command host.Command) host.Process {
	f.Helper()
	p, err := f.host.Start(f.Context(), command)
	f.must(err)
	f.Cleanup(func() { _ = p.Kill(); p.Close() })
	return p
}

func (f *fixture) readAll(r io.Reader) string {
	f.Helper()
	data, err := io.ReadAll(r)
	f.must(err)
	return string(data)
}

func (f *fixture) exits(p interface{ Wait() (int, error) }, want int) {
	f.Helper()
	code, err := p.Wait()
	f.must(err)
	f.equal(code, want)
}

func (f *fixture) request(request shell.Request) (string, shell.Result) {
	f.Helper()
	output := shell.NewOutput(1000)
	request.Output = output
	if request.Timeout == 0 {
		request.Timeout = patience
	}
	result, err := f.shell.Run(f.Context(), request)
	f.must(err)
	return output.String(), result
}

func (f *fixture) run(command string) (string, shell.Result) {
	f.Helper()
	return f.request(shell.Request{Command: command})
}

func (f *fixture) expect(command, output string, code int) {
	f.Helper()
	if got, result := f.run(command); got != output || result.ExitCode != code || result.Stopped != nil {
		f.Errorf("%.80q: got %q and %+v, want %q and exit code %d", command, got, result, output, code)
	}
}

func (f *fixture) background(request shell.Request) *shell.Job {
	f.Helper()
	job, err := f.shell.Start(f.Context(), request)
	f.must(err)
	return job
}

// interrupt runs a command until it prints "ready", and then cancels it.
func (f *fixture) interrupt(request shell.Request) string {
	f.Helper()
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	output := &trigger{fire: cancel}
	request.Output, request.Timeout = output, patience
	result, err := f.shell.Run(ctx, request)
	f.must(err)
	f.is(result.Stopped, context.Canceled)
	return string(output.seen)
}

type trigger struct {
	seen []byte
	fire func()
}

func (t *trigger) Write(data []byte) (int, error) {
	if t.seen = append(t.seen, data...); bytes.Contains(t.seen, []byte("ready")) {
		t.fire()
	}
	return len(data), nil
}

// lifeline makes a FIFO for commands to hold open. The returned function waits until no
// process does, which needs neither polling nor a process id.
func (f *fixture) lifeline(name string) (awaitEnd func()) {
	f.Helper()
	p := f.start(host.Command{Args: []string{"/bin/sh", "-c", `mkfifo "$0"; echo; cat "$0"`, name}, Dir: f.dir})
	_, err := p.Stdout().Read(make([]byte, 1))
	f.must(err)
	return func() {
		f.Helper()
		defer time.AfterFunc(patience, func() { _ = p.Kill() }).Stop()
		if code, _ := p.Wait(); code != 0 {
			f.Errorf("a process that holds %s is still running", name)
		}
	}
}
