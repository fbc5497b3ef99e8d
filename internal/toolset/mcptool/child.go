package mcptool

import (
	"bufio"
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/host"
	"hermes/internal/host/local"
	"hermes/internal/host/sandbox"
)

//go:embed leash.sh
var leash string

const (
	maxTail  = 2000
	stopWait = 3 * time.Second // longer than the leash takes
)

// environment is the safe variables, and the server's own.
func environment(cfg *config.Config, own map[string]string) []string {
	var folders []string
	for name := range cfg.Inherited {
		if strings.HasPrefix(name, "XDG_") {
			folders = append(folders, name)
		}
	}
	env := config.ParseEnv(sandbox.Environment(cfg.Inherited.Pairs(), folders))
	maps.Copy(env, own)
	return env.Pairs()
}

// spawn starts the server on this machine, once for each attempt.
func (s *Server) spawn(l *link) (_ []attempt, release func(), _ error) {
	machine := local.New(environment(s.cfg, s.settings.Env))
	// Not where hermes was started: npx and its like run what they find there, and the tools may write there.
	dir := cmp.Or(config.ExpandHome(s.cfg.Inherited, s.settings.Cwd), s.cfg.Home.Path("mcp-servers", config.MCPName(s.name)))
	files, err := machine.Files(l.ctx)
	if err == nil && s.settings.Cwd == "" {
		err = files.MkdirAll(dir, 0o700)
	} else if err == nil && !host.IsDir(files, dir) {
		err = fmt.Errorf("its cwd, %s, is not a folder", dir)
	}
	command := host.Command{Dir: dir, Args: append([]string{"/bin/sh", "-c", `eval "$HERMES_LEASH"`, "sh", config.ExpandHome(s.cfg.Inherited, s.settings.Command)}, s.settings.Args...),
		Env: []string{"HERMES_LEASH=unset HERMES_LEASH\n" + leash}}

	var mu sync.Mutex
	var children sync.WaitGroup
	start := func() (mcp.Transport, error) {
		mu.Lock()
		defer mu.Unlock()
		process, err := machine.Start(l.ctx, command)
		if err != nil {
			return nil, err
		}
		messages, relayed := io.Pipe()
		children.Go(func() { l.attend(process, messages, relayed) })
		return &mcp.IOTransport{Reader: messages, Writer: process.Stdin()}, nil
	}
	return []attempt{{handshake, start}, {"", start}}, func() {
		mu.Lock() // the link has ended, so no other child starts
		defer mu.Unlock()
		children.Wait()
	}, err
}

// attend relays a child's output until it or the link ends, and leaves nothing of it running.
func (l *link) attend(process host.Process, messages io.Closer, relayed *io.PipeWriter) {
	defer process.Close()
	exited, logged := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(logged)
		_, _ = io.Copy(&l.stderr, process.Stderr()) // it ends with the child
	}()
	go func() {
		defer close(exited)
		_, _ = process.Wait() // the leash prints the server's own code
	}()
	go func() {
		err := l.relay(process.Stdout(), relayed)
		select { // its last words belong in the error
		case <-logged:
		case <-time.After(time.Second):
		}
		relayed.CloseWithError(err)
	}()
	select {
	case <-exited:
		select { // what it wrote last may still be on its way
		case <-l.ctx.Done():
		case <-time.After(stopWait):
		}
	case <-l.ctx.Done():
	}
	messages.Close()
	process.Stdin().Close()
	select {
	case <-exited:
	case <-time.After(stopWait):
		_ = process.Kill() // there is nothing else to try
		<-exited
	}
}

// relay passes messages on. Many servers also print banners, which count as stderr.
func (l *link) relay(stdout io.Reader, messages io.Writer) error {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, mcp.DefaultMaxLineLength)
	for lines.Scan() {
		to, line := io.Writer(&l.stderr), bytes.TrimSpace(lines.Bytes())
		if bytes.HasPrefix(line, []byte("{")) && bytes.Contains(line, []byte(`"jsonrpc"`)) {
			to = messages
		}
		if _, err := to.Write(append(line[:len(line):len(line)], '\n')); err != nil {
			return err
		}
	}
	if lines.Err() != nil {
		return fmt.Errorf("reading a message, which may have up to 16 MB: %w", lines.Err())
	}
	return nil
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
	cut  bool
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kept = append(t.kept, data...); len(t.kept) > maxTail {
		t.kept, t.cut = bytes.Clone(t.kept[len(t.kept)-maxTail:]), true
	}
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.TrimSpace(strings.ToValidUTF8(string(t.kept), ""))
	if t.cut {
		return secret.CutStart + text
	}
	return text
}
