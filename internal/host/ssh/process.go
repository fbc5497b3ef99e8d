package ssh

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"hermes/internal/host"
)

var errLost = errors.New("the connection was lost")

// session is a channel that runs one program. It is not an ssh.Session, whose Wait also
// waits for every process that holds the streams.
type session struct {
	ssh.Channel
	conn   *connection
	exited chan struct{}
	code   int
	err    error
}

// serve takes the server's requests until the channel closes.
func (s *session) serve(requests <-chan *ssh.Request) {
	defer s.conn.sessions.Add(-1)
	var once sync.Once
	exit := func(code int, err error) { once.Do(func() { s.code, s.err = code, err; close(s.exited) }) }
	for request := range requests {
		var status struct{ Code uint32 }
		var signal struct {
			Name string
			Rest []byte `ssh:"rest"`
		}
		if request.Type == "exit-status" && ssh.Unmarshal(request.Payload, &status) == nil {
			exit(int(status.Code), nil)
		} else if request.Type == "exit-signal" && ssh.Unmarshal(request.Payload, &signal) == nil {
			exit(128+signalNumber(signal.Name), nil)
		}
		_ = request.Reply(false, nil)
	}
	exit(0, errLost)
}

func (s *session) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// signalNumber goes by Linux. A signal that SSH has no name for gives the exit code 255.
func signalNumber(name string) int {
	numbers := map[string]int{"HUP": 1, "INT": 2, "QUIT": 3, "ILL": 4, "ABRT": 6, "FPE": 8, "KILL": 9, "USR1": 10, "SEGV": 11, "USR2": 12, "PIPE": 13, "ALRM": 14, "TERM": 15}
	return cmp.Or(numbers[name], 127)
}

func (s *session) request(kind string, payload any) error {
	if granted, err := s.SendRequest(kind, true, ssh.Marshal(payload)); err != nil {
		return errLost
	} else if !granted {
		return fmt.Errorf("the server refuses the request %q", kind)
	}
	return nil
}

type process struct {
	*session
	pid            int
	terminal       bool
	stdin          *input
	stdout, stderr *bufio.Reader
	changes        *atomic.Uint64
	writing        sync.Mutex // a channel takes one writer at a time
}

// start runs a command, and returns once it is past whatever the user's shell prints first.
func (s *session) start(command host.Command, login string, changes *atomic.Uint64) (_ *process, err error) {
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if s.conn.powerShell != "" {
		return s.startPowerShell(command, changes)
	}
	key := rand.Text()
	line, err := commandLine(command, login, key)
	if err == nil && command.PTY {
		err = s.request("pty-req", struct {
			Term                         string
			Columns, Rows, Width, Height uint32
			Modes                        string
		}{Term: "xterm", Columns: 160, Rows: 40, Modes: rawTerminal()})
	}
	if err == nil {
		err = s.request("exec", struct{ Line string }{bootstrap})
	}
	if err != nil {
		return nil, err
	}
	p := &process{session: s, terminal: command.PTY, stdout: bufio.NewReader(s), stderr: bufio.NewReader(s.Stderr()), changes: changes}
	p.stdin = &input{process: p, closed: make(chan struct{})}
	_, _ = p.Write([]byte(line)) // if it fails, the output tells why
	answer, err := readMarked(p.stdout, key)
	if err != nil {
		if <-s.exited; s.err != nil {
			return nil, s.err
		}
		return nil, noShellError(strings.TrimSpace(answer + " " + lastWords(p.stderr)))
	}
	if p.pid, err = strconv.Atoi(answer); err != nil || p.pid <= 1 {
		return nil, errors.New(answer)
	}
	if !command.PTY {
		_, _ = readMarked(p.stderr, key)
	}
	return p, nil
}

// noShellError holds what was printed instead of starting sh.
type noShellError string

func (e noShellError) Error() string {
	return fmt.Sprintf("the user's default shell did not start /bin/sh, and said %q; the account needs a Unix shell and no forced command", string(e))
}

const wordsKept = 300

// readMarked returns what stands between key and a NUL. With an error, it returns the last words read.
func readMarked(stream *bufio.Reader, key string) (string, error) {
	for {
		text, err := stream.ReadString(0)
		if err != nil {
			return text[max(0, len(text)-wordsKept):], err
		}
		if answer, ours := strings.CutPrefix(text[:len(text)-1], key); ours {
			return answer, nil
		}
	}
}

// lastWords reads a stream to its end.
func lastWords(stream io.Reader) string {
	var kept []byte
	for buffer := make([]byte, 4096); ; {
		n, err := stream.Read(buffer)
		kept = append(kept, buffer[:n]...)
		if kept = kept[max(0, len(kept)-wordsKept):]; err != nil {
			return strings.TrimSpace(string(kept))
		}
	}
}

func (p *process) Write(data []byte) (int, error) {
	p.changes.Add(1)
	p.writing.Lock()
	defer p.writing.Unlock()
	n, err := p.Channel.Write(data)
	if errors.Is(err, io.EOF) {
		err = io.ErrClosedPipe
	}
	return n, err
}

func (p *process) Stdout() io.Reader { return p.stdout }
func (p *process) Stderr() io.Reader { return p.stderr }

func (p *process) Wait() (int, error) {
	<-p.exited
	return p.code, p.err
}

func (p *process) Kill() error {
	if p.hasExited() { // the number may be someone else's by now
		return nil
	}
	return p.conn.tell("kill", p.pid)
}

func (p *process) Close() error {
	_ = p.Channel.Close() // an error says that it is closed already
	return nil
}

// input is a process's standard input. As with a pipe, Close ends a Write that is stuck.
type input struct {
	*process
	closed chan struct{}
	once   sync.Once
}

func (in *input) Write(data []byte) (int, error) {
	written := make(chan error, 1)
	own := append([]byte(nil), data...)
	select {
	case <-in.closed:
		return 0, fs.ErrClosed
	default:
	}
	go func() {
		_, err := in.process.Write(own)
		written <- err
	}()
	select {
	case err := <-written:
		if err != nil {
			return 0, err
		}
		return len(data), nil
	case <-in.closed:
		return 0, fs.ErrClosed
	}
}

// Close types Ctrl-D twice on a terminal: after an unfinished line, the first only sends that line.
func (in *input) Close() error {
	if in.terminal {
		_, err := in.Write([]byte("\x04\x04"))
		return err
	}
	in.once.Do(func() {
		close(in.closed)
		go func() {
			in.writing.Lock()
			defer in.writing.Unlock()
			_ = in.CloseWrite() // the process may be gone
		}()
	})
	return nil
}

func (p *process) Stdin() io.WriteCloser { return p.stdin }
