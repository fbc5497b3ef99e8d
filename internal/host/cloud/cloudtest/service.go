package cloudtest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"hermes/internal/host/cloud"
)

// Token is the one credential that the stand-ins take.
const Token = "stand-in-token-0123456789"

// service is what the two REST stand-ins share.
type service struct {
	URL string

	dir     string
	mux     *http.ServeMux
	wording func(cloud.Refusal) any

	mu       sync.Mutex
	machines map[string]*Machine // by the name of their sandbox
	streams  context.Context
	drop     context.CancelFunc
}

func newService(t testing.TB, wording func(cloud.Refusal) any) *service {
	NeedMachines(t)
	s := &service{dir: t.TempDir(), mux: http.NewServeMux(), wording: wording, machines: map[string]*Machine{}}
	s.streams, s.drop = context.WithCancel(context.Background())
	server := httptest.NewServer(s.mux)
	s.URL = server.URL
	t.Cleanup(func() {
		s.mu.Lock()
		for name := range s.machines {
			s.halt(name, true)
		}
		s.mu.Unlock()
		server.Close()
	})
	return s
}

// Running tells whether a sandbox is costing money. With a blank name, whether any is.
func (s *service) Running(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machines[name] != nil || name == "" && len(s.machines) > 0
}

// DropStreams cuts every connection that follows a command's output.
func (s *service) DropStreams() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop()
	s.streams, s.drop = context.WithCancel(context.Background())
}

func (s *service) boot(name string) (err error) {
	machine, err := Boot(filepath.Join(s.dir, name))
	if err == nil {
		s.machines[name] = machine
	}
	return err
}

func (s *service) halt(name string, keep bool) {
	if machine := s.machines[name]; machine != nil {
		machine.Halt()
		delete(s.machines, name)
	}
	if !keep {
		_ = os.RemoveAll(filepath.Join(s.dir, name))
	}
}

// later is the part of an answer that may take long, and so runs unlocked.
type later func(w http.ResponseWriter, streams context.Context) (any, error)

// handle serves JSON, and refuses a field that the body's type lacks.
func handle[Body any](s *service, pattern string, serve func(*http.Request, Body) (any, error)) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var body Body
		var answer any
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&body)
		if r.Header.Get("Authorization") != "Bearer "+Token {
			err = refuse(http.StatusUnauthorized, "Invalid credentials")
		} else if err == nil || errors.Is(err, io.EOF) {
			s.mu.Lock()
			answer, err = serve(r, body)
			rest, isLater := answer.(later)
			if streams := s.streams; isLater {
				s.mu.Unlock()
				answer, err = rest(w, streams)
				s.mu.Lock()
			}
			defer s.mu.Unlock()
		}
		if err != nil {
			refusal, ok := errors.AsType[cloud.Refusal](err)
			if !ok {
				refusal = cloud.Refusal{Status: http.StatusBadRequest, Message: err.Error()}
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(refusal.Status)
			answer = s.wording(refusal)
		}
		if answer != nil {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer)
		}
	})
}

func refuse(status int, message string) error { return cloud.Refusal{Status: status, Message: message} }

func newID() string { return strings.ToLower(rand.Text()) }

type (
	none   struct{}
	object = map[string]any
)
