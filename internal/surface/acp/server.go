// Package acp serves an editor over the Agent Client Protocol.
package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"hermes/internal/config"
)

const surface = "acp"

// Options are what a server takes from its process.
type Options struct {
	In       io.Reader
	Out, Log io.Writer
	// Config is called for each session, so that a model set up meanwhile needs no restart of the editor.
	Config  func() (*config.Config, error)
	User    string
	Version string
}

// server implements sdk.Agent.
type server struct {
	Options
	conn *sdk.AgentSideConnection
	log  *slog.Logger

	mu       sync.Mutex
	sessions map[sdk.SessionId]*session // nil once the editor has left
}

// Serve answers an editor until it leaves or ctx ends, and then ends its sessions' processes.
func Serve(ctx context.Context, options Options) (err error) {
	s := &server{Options: options, log: slog.New(slog.NewTextHandler(options.Log, nil)), sessions: map[sdk.SessionId]*session{}}
	s.mu.Lock() // requests arrive before the constructor returns
	s.conn = sdk.NewAgentSideConnection(s, options.Out, options.In)
	s.conn.SetLogger(s.log)
	s.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-s.conn.Done():
	}
	s.mu.Lock()
	open := slices.Collect(maps.Values(s.sessions))
	s.sessions = nil
	s.mu.Unlock()
	for _, session := range open {
		session.end()
	}
	for _, session := range open {
		err = errors.Join(err, session.close())
	}
	return err
}

func (s *server) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "hermes", Title: new("Hermes"), Version: s.Version},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			McpCapabilities:    sdk.McpCapabilities{Http: true, Sse: true},
			PromptCapabilities: sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: sdk.SessionCapabilities{
				List: &sdk.SessionListCapabilities{}, Resume: &sdk.SessionResumeCapabilities{}, Close: &sdk.SessionCloseCapabilities{},
			},
		},
	}, nil
}

// Authenticate has nothing to do: whoever can start the program has its keys.
func (s *server) Authenticate(context.Context, sdk.AuthenticateRequest) (sdk.AuthenticateResponse, error) {
	return sdk.AuthenticateResponse{}, nil
}

func (s *server) Logout(context.Context, sdk.LogoutRequest) (sdk.LogoutResponse, error) {
	return sdk.LogoutResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

func (s *server) DeleteSession(context.Context, sdk.DeleteSessionRequest) (sdk.DeleteSessionResponse, error) {
	return sdk.DeleteSessionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}

// Cancel has nothing to add: the connection has ended the prompt's context.
func (s *server) Cancel(context.Context, sdk.CancelNotification) error { return nil }

func (s *server) CloseSession(_ context.Context, request sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	s.mu.Lock()
	session := s.sessions[request.SessionId]
	delete(s.sessions, request.SessionId)
	s.mu.Unlock()
	return sdk.CloseSessionResponse{}, failure(session.close())
}

func (s *server) session(id sdk.SessionId) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session := s.sessions[id]; session != nil {
		return session, nil
	}
	return nil, invalid("session %q is not open: load it, or start a new one", id)
}

// failure puts the cause in an error's message, which is the part that every editor shows.
func failure(err error) error {
	if _, worded := errors.AsType[*sdk.RequestError](err); worded || err == nil {
		return err
	}
	return &sdk.RequestError{Code: -32603, Message: err.Error()}
}

func invalid(format string, args ...any) error {
	return &sdk.RequestError{Code: -32602, Message: fmt.Sprintf(format, args...)}
}
