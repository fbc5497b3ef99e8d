package shellfs

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"hermes/internal/host"
)

//go:embed library.sh
var library string

const maxReply = 256 << 20

var errLost = errors.New("the shell that serves files was lost, so the outcome is unknown")

// session is one sh, which reads requests as its script. A reply is what the request printed
// on either stream, then a marker that no file can know, then the exit code.
type session struct {
	process host.Process
	key     string
	umask   fs.FileMode
	ended   atomic.Bool
}

func startSession(ctx context.Context, h host.Host, idle func() bool) (*session, error) {
	process, err := h.Start(ctx, host.Command{Args: []string{"/bin/sh"}, Dir: "/", Idle: idle})
	if err != nil {
		return nil, err
	}
	s := &session{process: process, key: rand.Text()}
	go func() { _, _ = io.Copy(io.Discard, process.Stderr()) }()
	go func() {
		_, _ = process.Wait()
		s.ended.Store(true)
	}()
	reply, _, err := s.exchange(ctx, "echo\n"+library)
	if err == nil {
		words := strings.Fields("none " + string(reply)) // a login banner may come first
		var umask uint64
		umask, err = strconv.ParseUint(words[len(words)-1], 8, 9)
		s.umask = fs.FileMode(umask)
	}
	if err != nil {
		s.abort()
		return nil, fmt.Errorf("cannot start a shell for files on %s: %w", h.Name(), err)
	}
	return s, nil
}

// exchange runs a script. After an error the session is of no more use.
func (s *session) exchange(ctx context.Context, script string) (output []byte, ok bool, err error) {
	stop := context.AfterFunc(ctx, s.abort)
	// The braces keep a request that was cut short from running at all.
	_, err = io.WriteString(s.process.Stdin(), "{ "+script+"\n} </dev/null 2>&1; printf '\\000%s%03d' "+s.key+" $?\n")
	marker := []byte("\x00" + s.key)
	for err == nil && len(output) < maxReply {
		output = slices.Grow(output, max(16<<10, len(output)/2))
		var n int
		n, err = s.process.Stdout().Read(output[len(output):cap(output)])
		output = output[:len(output)+n]
		if end := len(output) - len(marker) - 3; end >= 0 && bytes.HasPrefix(output[end:], marker) {
			if !stop() {
				s.ended.Store(true)
			}
			return output[:end], bytes.HasSuffix(output, []byte("000")), nil
		}
	}
	if s.ended.Store(true); !stop() {
		return nil, false, context.Cause(ctx)
	}
	if s.abort(); err == nil {
		return nil, false, host.ErrTooLarge
	}
	return nil, false, errLost
}

func (s *session) abort() {
	s.ended.Store(true)
	_ = s.process.Kill()
	s.process.Close()
}

// pool lends the one session, to one request at a time.
type pool struct {
	host host.Host
	turn chan struct{}

	mu      sync.Mutex
	current *session
	closed  bool
}

// with calls use on a live session.
func (p *pool) with(ctx context.Context, use func(*session) error) (err error) {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	p.mu.Lock()
	s, closed := p.current, p.closed
	p.mu.Unlock()
	if closed {
		return fs.ErrClosed
	}
	if s != nil && !s.ended.Load() {
		return use(s)
	} else if s != nil {
		s.process.Close()
	}
	if s, err = startSession(ctx, p.host, func() bool { return len(p.turn) == 0 }); err != nil {
		return err
	}
	p.mu.Lock()
	p.current, closed = s, p.closed
	p.mu.Unlock()
	if closed {
		s.abort()
		return fs.ErrClosed
	}
	return use(s)
}

func (p *pool) close() {
	p.mu.Lock()
	s := p.current
	p.current, p.closed = nil, true
	p.mu.Unlock()
	if s == nil {
		return
	}
	select {
	case p.turn <- struct{}{}: // idle, so the end of its input is enough
		s.process.Stdin().Close()
		s.process.Close()
		<-p.turn
	default:
		s.abort()
	}
}

// cause turns what a utility said into the error that a system call would have given.
func cause(output []byte) error {
	text := strings.TrimSpace(string(output[max(0, len(output)-8<<10):]))
	wordings := []struct {
		err   error
		other string // as shells and other C libraries put it
	}{
		{syscall.ENOENT, "no such file|directory nonexistent|nonexistent directory"},
		{syscall.ELOOP, "symbolic link loop"}, {syscall.ENAMETOOLONG, "filename too long"},
		{syscall.EBUSY, "resource busy"}, {syscall.EDQUOT, "quota exceeded|disc quota exceeded"},
		{syscall.EIO, "i/o error"}, {syscall.EXDEV, "cross-device link"},
		{err: syscall.EACCES}, {err: syscall.EPERM}, {err: syscall.EEXIST}, {err: syscall.ENOTDIR}, {err: syscall.EISDIR},
		{err: syscall.ENOTEMPTY}, {err: syscall.ENOSPC}, {err: syscall.EROFS}, {err: syscall.EINVAL}, {err: syscall.EFBIG},
		{err: syscall.ETXTBSY}, {err: host.ErrNotRegular},
	}
	// From the end, since a file's name comes before the reason and may look like one.
	for _, line := range slices.Backward(strings.Split(strings.ToLower(text), "\n")) {
		_, reason, _ := strings.Cut(line[max(0, strings.LastIndex(line, ": ")):], ": ")
		for _, w := range wordings {
			if reason != "" && (reason == w.err.Error() || slices.Contains(strings.Split(w.other, "|"), reason)) {
				return w.err
			}
		}
	}
	return fmt.Errorf("the host said %q", text[max(0, len(text)-300):])
}

// words makes a command line.
func words(command string, args ...string) string {
	var line strings.Builder
	line.WriteString(command)
	for _, arg := range args {
		line.WriteString(" " + host.Quote(arg))
	}
	return line.String()
}
