// Package mcptool is the MCP client: it offers a server's tools as ours, and connects when one is first wanted.
package mcptool

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
)

const (
	// handshake is the last version that starts with initialize. It is tried first, since many servers
	// hang or exit if anything else comes before that.
	handshake = "2025-11-25"
	// rest is how long a server that timed out is left alone, so that a batch of calls waits once.
	rest     = 10 * time.Second
	pingWait = 2 * time.Second
)

// Server is one entry of mcp_servers. It is safe for concurrent use.
type Server struct {
	name     string
	settings config.MCPServer
	cfg      *config.Config
	login    *auth.AuthorizationCodeHandler // set only for Login

	mu     sync.Mutex
	link   *link // nil until one is wanted
	closed bool
	links  sync.WaitGroup
}

// link is one connection. Its other fields are set once ready is closed.
type link struct {
	ctx     context.Context // ends with the connection
	drop    context.CancelCauseFunc
	ready   chan struct{}
	err     error
	retryAt time.Time
	session *mcp.ClientSession
	stderr  tail

	offer atomic.Pointer[Offer]
	stale atomic.Bool // the server says that its tools have changed
}

// New returns the server that has a name in cfg. Nothing starts or connects yet.
func New(cfg *config.Config, name string) *Server {
	return Own(cfg, name, cfg.MCPServers[name])
}

// Own is New for a server that one of our own tools drives, and which the settings do not list.
func Own(cfg *config.Config, name string, settings config.MCPServer) *Server {
	return &Server{name: name, settings: settings, cfg: cfg}
}

// Fingerprint differs between settings under which a server would be started or reached differently.
func Fingerprint(cfg *config.Config, name string) string {
	proxy, _ := proxyFor(cfg, cfg.MCPServers[name])
	return fmt.Sprintf("%#v %q %v", cfg.MCPServers[name], environment(cfg, nil), proxy)
}

var (
	errSlow    = errors.New("it did not start in time")
	errStopped = errors.New("it was stopped")
)

// connected returns a live link. One attempt serves all who wait, and goes on if they leave.
func (s *Server) connected(ctx context.Context) (*link, error) {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil, s.failure(nil, errStopped)
	}
	if s.link == nil || s.link.spent() {
		l := &link{ready: make(chan struct{})}
		l.ctx, l.drop = context.WithCancelCause(context.Background())
		s.link = l
		s.links.Go(func() { s.keep(l) })
	}
	l := s.link
	s.mu.Unlock()
	select {
	case <-l.ready:
		return l, l.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *link) spent() bool {
	select {
	case <-l.ready:
		return l.ctx.Err() != nil && time.Now().After(l.retryAt)
	default:
		return false
	}
}

// keep makes a connection, and releases all of it when it ends.
func (s *Server) keep(l *link) {
	limit := s.settings.ConnectTimeout.Duration()
	timer := time.AfterFunc(limit, func() { l.drop(errSlow) })
	transports, release, err := s.open(l)
	if err == nil {
		defer release()
		l.session, err = within(l.ctx, func() (*mcp.ClientSession, error) { return l.greet(transports) })
	}
	if err == nil {
		_, err = s.list(l.ctx, l)
	}
	timer.Stop()
	if errors.Is(context.Cause(l.ctx), errSlow) {
		err, l.retryAt = fmt.Errorf("it did not answer within %s (connect_timeout)", limit), time.Now().Add(rest)
	}
	if err != nil {
		l.err = s.failure(l, err)
		l.drop(err)
	}
	close(l.ready)
	if l.session == nil {
		return
	}
	_, _ = within(l.ctx, func() (any, error) { return nil, l.session.Wait() }) // a call that it cut short says why
	l.drop(errors.New("the connection ended"))
	if s.settings.URL != "" { // a child is told by the end of its input
		parting, cancel := context.WithTimeout(context.Background(), pingWait)
		defer cancel()
		_, _ = within(parting, func() (any, error) { return nil, l.session.Close() })
	}
}

// attempt is one way to greet a server.
type attempt struct {
	version   string // blank for the newest
	transport func() (mcp.Transport, error)
}

func (s *Server) open(l *link) (attempts []attempt, release func(), err error) {
	switch {
	case s.settings.URL != "":
		return s.dial()
	case s.settings.Command != "":
		return s.spawn(l)
	}
	return nil, nil, errors.New("it has neither a command nor a url")
}

// greet returns the first attempt's error if all fail, as the others are only for unusual servers.
func (l *link) greet(attempts []attempt) (_ *mcp.ClientSession, first error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "hermes", Version: "1"}, &mcp.ClientOptions{
		Capabilities:           &mcp.ClientCapabilities{}, // no roots, sampling or elicitation
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { l.stale.Store(true) },
	})
	for _, a := range attempts {
		transport, err := a.transport()
		if err != nil {
			return nil, err
		}
		session, err := client.Connect(l.ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: a.version})
		if err == nil {
			return session, nil
		} else if denied, ok := errors.AsType[refusal](err); ok {
			return nil, denied
		} else if first == nil {
			first = err
		}
		_, isChild := transport.(*mcp.IOTransport)
		if l.ctx.Err() != nil || isChild && !answeredWith(err, jsonrpc.CodeMethodNotFound, mcp.CodeUnsupportedProtocolVersion) {
			break
		}
	}
	return nil, first
}

// within gives up on work when ctx ends, even if it is stuck writing to a server that does not read.
func within[T any](ctx context.Context, work func() (T, error)) (zero T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

// request asks the server something, within its timeout. Only what it cannot have acted on is sent again.
func request[T any](ctx context.Context, s *Server, ask func(context.Context, *mcp.ClientSession) (T, error)) (value T, err error) {
	for retried := false; ; retried = true {
		l, err := s.connected(ctx)
		if err != nil {
			return value, err
		}
		asking, cancel := context.WithTimeout(ctx, s.settings.Timeout.Duration())
		value, err = within(asking, func() (T, error) { return ask(asking, l.session) })
		late := asking.Err() != nil
		cancel()
		_, denied := errors.AsType[refusal](err)
		switch {
		case err == nil:
			return value, nil
		case ctx.Err() != nil:
			return value, ctx.Err()
		case errors.Is(err, mcp.ErrSessionMissing) && !retried:
			l.drop(err)
			continue
		case late:
			err = fmt.Errorf("it did not answer within %s (timeout), so the outcome is unknown", s.settings.Timeout.Duration())
		}
		if !denied && !l.alive() {
			l.drop(err)
			if !late {
				err = fmt.Errorf("it went away, so the outcome is unknown; the next call connects again: %w", err)
			}
		}
		return value, s.failure(l, err)
	}
}

func (l *link) alive() bool {
	ctx, cancel := context.WithTimeout(l.ctx, pingWait)
	defer cancel()
	_, err := within(ctx, func() (any, error) { return nil, l.session.Ping(ctx, nil) })
	return err == nil || answeredWith(err, jsonrpc.CodeMethodNotFound)
}

func answeredWith(err error, codes ...int64) bool {
	answer, answered := errors.AsType[*jsonrpc.Error](err)
	return answered && slices.Contains(codes, answer.Code)
}

var credentialPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)((?:token|key|password|secret)=|\bBearer +)[^\s&"',;\[]+`)
})

// mask is stricter than for results, and holds without security.redact_secrets: errors quote credentials.
func (s *Server) mask(text string) string {
	return credentialPattern().ReplaceAllString(secret.New(s.cfg.Secrets()).Mask(text), "${1}"+secret.Placeholder)
}

func (s *Server) failure(l *link, err error) error {
	if denied, ok := errors.AsType[refusal](err); ok {
		err = denied
	}
	text := fmt.Sprintf("MCP server %s: %v", s.name, err)
	if l != nil {
		if said := l.stderr.String(); said != "" {
			text += "\nIts stderr ends:\n" + said
		}
	}
	return errors.New(s.mask(text))
}

// Restart ends the connection, if there is one. The next call makes another.
func (s *Server) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link != nil {
		s.link.drop(errStopped)
		s.link = nil
	}
}

// Close returns once the server's processes have ended.
func (s *Server) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.Restart()
	s.links.Wait()
	return nil
}
