package shell

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"hermes/internal/host"
)

//go:embed command.ps1
var commandScript string

// speaksPowerShell is the one seam between the two dialects. The host is asked once.
func (s *Shell) speaksPowerShell(ctx context.Context) (bool, error) {
	facts := s.facts.Load()
	if facts == nil {
		found, err := s.host.Facts(ctx)
		if err != nil {
			return false, err
		}
		facts = &found
		s.facts.Store(facts)
	}
	return facts.Windows(), nil
}

// powerShell is a process that runs one command, with its two streams merged into Stdout.
// It has no supervisor: the host ends its tree, also when Hermes is gone.
type powerShell struct {
	host.Process
	pid    int
	merged *io.PipeReader
	state  chan string // the directory, then each changed variable, after a NUL each
}

func (p *powerShell) Stdout() io.Reader { return p.merged }

func (s *Shell) startPowerShell(ctx context.Context, request Request) (_ *powerShell, dir string, _ error) {
	dir, restore := s.place()
	dir, key := cmp.Or(request.Dir, dir), rand.Text()
	var script strings.Builder
	for _, v := range [][2]string{{"key", key}, {"dir", s.facts.Load().Native(dir)}, {"command", request.Command}, {"restore", restore}} {
		fmt.Fprintf(&script, "$_h_%s = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('%s'))\n", v[0], base64.StdEncoding.EncodeToString([]byte(v[1])))
	}
	process, err := s.host.Start(ctx, host.Command{
		Args: []string{host.PowerShell, script.String() + commandScript},
		Env:  append([]string{"PYTHONUTF8=1"}, s.env...),
		PTY:  request.PTY,
	})
	if err != nil {
		return nil, "", fmt.Errorf("cannot start PowerShell on %s: %w", s.host.Name(), err)
	}
	stdout := bufio.NewReader(process.Stdout())
	stop := context.AfterFunc(ctx, func() { _ = process.Kill(); process.Close() })
	pid, err := readPID(stdout, key)
	stop()
	if err != nil {
		err = fmt.Errorf("the shell was lost, so the outcome is unknown: %w", cmp.Or(context.Cause(ctx), err))
	} else if pid == 0 {
		err = s.noDir(ctx, request, dir)
	}
	if err != nil {
		_ = process.Kill()
		process.Close()
		return nil, "", err
	}
	merged, into := io.Pipe()
	p := &powerShell{Process: process, pid: pid, merged: merged, state: make(chan string, 1)}
	go func() {
		var streams sync.WaitGroup
		streams.Go(func() { copyToReport(into, bufio.NewReader(process.Stderr()), key) })
		p.state <- copyToReport(into, stdout, key)
		streams.Wait()
		into.Close()
	}()
	return p, dir, nil
}

// copyToReport copies output until the report that ends it, which is blank if none came.
func copyToReport(to io.Writer, from *bufio.Reader, key string) string {
	mark := []byte("\x00" + key)
	for {
		if _, err := from.Peek(1); err != nil {
			return ""
		}
		data, _ := from.Peek(from.Buffered())
		n := bytes.Index(data, mark)
		if n < 0 { // hold back what may be the start of a mark
			for n = max(0, len(data)-len(mark)); !bytes.HasPrefix(mark, data[n:]); {
				n++
			}
		}
		if n == 0 {
			if data, _ = from.Peek(len(mark)); bytes.Equal(data, mark) {
				break
			}
			n = 1
		}
		_, _ = to.Write(bytes.ReplaceAll(data[:n], []byte("\r\n"), []byte("\n")))
		_, _ = from.Discard(n)
	}
	_, _ = from.Discard(len(mark))
	encoded, err := from.ReadString(0)
	report, malformed := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "\x00"))
	if err != nil || malformed != nil {
		return ""
	}
	return string(report)
}

func (s *Shell) runPowerShell(ctx context.Context, request Request) (result Result, _ error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return Result{}, context.Cause(ctx)
	}
	p, _, err := s.startPowerShell(ctx, request)
	if err != nil {
		return Result{}, err
	}
	defer p.Close()
	p.Stdin().Close()
	limited, output, cancel := request.limit(ctx)
	defer cancel()
	drained, exited := make(chan struct{}), make(chan Result, 1)
	go func() {
		defer close(drained)
		_, _ = io.Copy(output, p.merged)
	}()
	go func() {
		code, err := p.Wait()
		if err != nil {
			err = fmt.Errorf("the shell was lost, so the outcome is unknown: %w", err)
		}
		exited <- Result{ExitCode: code, Stopped: err}
	}()
	select {
	case result = <-exited:
	case <-limited.Done():
		result.Stopped = context.Cause(limited)
		_ = p.Kill()
	}
	select {
	case <-drained:
	case <-time.After(5 * stopGrace):
		p.merged.Close()
		<-drained
	}
	select {
	case state := <-p.state:
		if dir, restore, _ := strings.Cut(state, "\x00"); state != "" && result.Stopped == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.restore = restore; request.Dir == "" {
				s.dir = host.Abs(*s.facts.Load(), s.dir, dir)
			}
		}
	default:
	}
	return result, nil
}

func (s *Shell) launchPowerShell(ctx context.Context, request Request, output io.Writer) (*Job, error) {
	p, dir, err := s.startPowerShell(ctx, request)
	if err != nil {
		return nil, err
	}
	job := newJob(request, dir, p.pid, p, output)
	job.kill = func() {
		_ = p.Kill()
		select {
		case <-job.Done():
		case <-time.After(5 * stopGrace):
		}
	}
	go job.collect(p.merged)
	s.workers.Go(func() {
		select {
		case <-job.Done():
		case <-s.life.Done():
			job.kill()
		}
	})
	return job, nil
}
