// Package api serves profiles to OpenAI clients, and their health and metrics.
package api

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/profile"
)

const (
	surface      = "api_server"
	minKeyLength = 16
	// lastWords is how long a listener that is closing waits for finished replies to leave.
	lastWords = 2 * time.Second
)

// Server is the API of every profile in a process.
type Server struct {
	metrics func(profile string) []profile.Metric
	started time.Time

	mu        sync.Mutex
	services  map[*profile.Live]*service
	listeners map[string]*listener
	closed    bool
}

// listener is one address, which the profiles that name it share.
type listener struct {
	*Server
	address string
	socket  net.Listener
	http    http.Server
}

// New returns a server that listens nowhere yet. metrics adds to what /metrics shows of a profile.
func New(metrics func(profile string) []profile.Metric) *Server {
	return &Server{metrics: metrics, started: time.Now(), services: map[*profile.Live]*service{}, listeners: map[string]*listener{}}
}

// Serve starts, moves or stops a profile's listener as its settings say. The address is blank if it has none.
func (s *Server) Serve(live *profile.Live) (address string, err error) {
	cfg, _ := live.Config()
	address, err = addressOf(cfg)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || address == "" && s.services[live] == nil {
		return "", err
	}
	if s.services[live] == nil {
		s.services[live] = newService(live)
	}
	served := s.services[live]
	if served.address == address && served.config == cfg {
		return address, err
	}
	served.config = cfg
	if err == nil && address != "" {
		err = s.checkName(served, address)
	}
	if err != nil || served.address != address {
		s.leave(served) // first, since the new address may overlap the old
	}
	if err == nil && address != "" && s.listeners[address] == nil {
		err = s.listen(address)
	}
	if err == nil {
		served.address = address
	}
	return served.address, err
}

func addressOf(cfg *config.Config) (string, error) {
	settings := cfg.Platforms.APIServer
	if !settings.On() {
		return "", nil
	}
	if len(settings.Key) < minKeyLength {
		return "", fmt.Errorf("the API needs an API_SERVER_KEY of at least %d characters in %s, since its holder can run commands; `openssl rand -hex 32` makes one",
			minKeyLength, cfg.Home.DotenvPath())
	}
	if settings.Host == "localhost" {
		settings.Host = "127.0.0.1"
	}
	return net.JoinHostPort(settings.Host, strconv.Itoa(settings.Port)), nil
}

// checkName refuses a profile that no request could tell from another.
func (s *Server) checkName(served *service, address string) error {
	name, key := modelName(served.config), served.config.Platforms.APIServer.Key
	for _, other := range s.services {
		if other != served && other.address == address && modelName(other.config) == name && other.config.Platforms.APIServer.Key == key {
			return fmt.Errorf("profile %s is already the model %q at %s, with the same key: change API_SERVER_MODEL_NAME", other.live.Home.Profile, name, address)
		}
	}
	return nil
}

func (s *Server) listen(address string) error {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("the API cannot start: %w; change API_SERVER_HOST or API_SERVER_PORT. To share a port, profiles need the same host and one gateway", err)
	}
	l := &listener{Server: s, address: address, socket: socket}
	l.http = http.Server{
		Handler: l.routes(), ReadHeaderTimeout: 20 * time.Second, ReadTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(logWriter{l}, "", 0),
	}
	s.listeners[address] = l
	go func() { _ = l.http.Serve(socket) }() // ends when the socket is closed
	return nil
}

// logWriter takes the complaints of net/http, such as a panic, to the logs of a listener's profiles.
type logWriter struct{ *listener }

func (w logWriter) Write(line []byte) (int, error) {
	for _, served := range w.served() {
		served.log(slog.LevelError, "API server", "error", string(line))
	}
	return len(line), nil
}

// leave takes a profile off its listener, and frees the port if it was the last. Running requests go on.
func (s *Server) leave(served *service) {
	l := s.listeners[served.address]
	served.address = ""
	if l == nil || slices.ContainsFunc(slices.Collect(maps.Values(s.services)), func(other *service) bool { return other.address == l.address }) {
		return
	}
	delete(s.listeners, l.address)
	_ = l.socket.Close()
	go func() { _ = l.http.Shutdown(context.Background()) }() // it can only say that the socket is closed
}

// served returns the profiles on a listener.
func (l *listener) served() (services []*service) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, served := range l.services {
		if served.address == l.address {
			services = append(services, served)
		}
	}
	return services
}

// Drop stops serving a profile. It cancels its turns, and returns when they have ended.
func (s *Server) Drop(live *profile.Live) {
	s.mu.Lock()
	served := s.services[live]
	if served != nil {
		s.leave(served)
		delete(s.services, live)
	}
	s.mu.Unlock()
	if served != nil {
		served.cancel(errStopping)
		served.drain(context.Background())
	}
}

// Shutdown takes no more requests, lets running turns finish until ctx ends, then cancels them and waits.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	services, listeners := s.services, s.listeners
	s.services, s.listeners, s.closed = nil, nil, true
	s.mu.Unlock()
	for _, l := range listeners {
		_ = l.socket.Close()
	}
	var all sync.WaitGroup
	for _, served := range services {
		all.Go(func() { served.drain(ctx) })
	}
	all.Wait()
	flushing, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	for _, l := range listeners {
		if errors.Is(l.http.Shutdown(flushing), context.DeadlineExceeded) {
			_ = l.http.Close()
		}
	}
}
