// Package dashboard is the web face of every profile: server-rendered pages, and a chat. It keeps nothing
// of its own but sign-ins, and opens a profile's files for one request at a time. docs/dashboard.md says
// what it promises.
package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/profile"
	"hermes/internal/store/logs"
	"hermes/internal/store/presence"
	"hermes/internal/turn"
)

const (
	surface = "dashboard"
	// Alone is the Kind of a dashboard that is a process of its own.
	Alone = "hermes-dashboard"
	// lastWords is how long a listener that is closing waits for its replies to leave.
	lastWords = 2 * time.Second
)

var errStopping = errors.New("the dashboard is stopping")

// Options is what the dashboard takes from its process.
type Options struct {
	// Inherited is the environment for the dashboard's own settings, and Env gives a profile's.
	Inherited config.Env
	Env       func(config.Home) config.Env
	// User names whoever signs in, unless the settings do.
	User func() string
	// Deliver sends the report of a job that was run here, unless a gateway does.
	Deliver func(context.Context, *config.Config, *profile.Stores) error
}

// Server is the dashboard of the profiles under one root.
type Server struct {
	Options
	first    config.Home // the profile that a page shows unless it names another
	passes   passes
	attempts attempts
	summing  sync.Once
	desks    sync.Map // a closed desk for each config.Home
	days     sync.Map // a *usage.Days for each config.Home

	life   context.Context // of its turns and jobs
	cancel context.CancelCauseFunc
	work   sync.WaitGroup

	settingsMu sync.Mutex
	settings   *config.Config
	stamp      config.Stamp

	mu       sync.Mutex
	hangUp   func() // stops the listener, if there is one
	draining bool
	busy     int
	lives    map[config.Home]*profile.Live // opened by the first message or job
	rooms    []*room
}

// New returns a dashboard that listens nowhere yet.
func New(first config.Home, options Options) *Server {
	s := &Server{Options: options, first: first, passes: passesOf(first.Root), lives: map[config.Home]*profile.Live{}}
	s.life, s.cancel = context.WithCancelCause(context.Background())
	return s
}

func rootOf(home config.Home) config.Home {
	return config.Home{Root: home.Root, Dir: home.Root, Profile: config.DefaultProfile}
}

// load returns the best settings that there are, and why they are not those in the files. The pages must
// open on a broken profile, since they are a way to mend it.
func load(home config.Home, env config.Env) (cfg *config.Config, problem error) {
	if cfg, problem = config.Load(home, env); problem != nil {
		if cfg, _ = config.LoadLastGood(home, env); cfg == nil {
			cfg, _ = config.LoadDefaults(home, env)
		}
	}
	return cfg, problem
}

// own returns the default profile's settings. Through a bad edit it holds on to those that it had.
func (s *Server) own() (*config.Config, error) {
	s.settingsMu.Lock()
	defer s.settingsMu.Unlock()
	if stamp := rootOf(s.first).Stamp(); s.settings == nil || stamp != s.stamp {
		cfg, problem := load(rootOf(s.first), s.Inherited)
		if cfg == nil && s.settings == nil {
			return nil, problem
		} else if s.stamp = stamp; problem == nil || s.settings == nil {
			s.settings = cfg
		}
	}
	return s.settings, nil
}

// Settings returns the dashboard's. Once it has succeeded, it always does.
func (s *Server) Settings() (config.Dashboard, error) {
	cfg, err := s.own()
	if err != nil {
		return config.Dashboard{}, err
	}
	return cfg.Dashboard, nil
}

// Patience is how long running turns may take when it stops.
func (s *Server) Patience() time.Duration {
	cfg, err := s.own()
	if err != nil {
		return 0
	}
	return cfg.Agent.RestartDrainTimeout.Duration()
}

func (s *Server) caller() turn.Caller {
	settings, _ := s.Settings()
	return turn.Caller{ID: cmp.Or(settings.BasicAuth.Username, s.User()), Surface: surface, Role: turn.Admin}
}

func (s *Server) homes() ([]config.Home, error) {
	homes, err := config.Profiles{Root: s.first.Root}.List()
	if _, gone := os.Stat(s.first.Dir); gone == nil && !slices.Contains(homes, s.first) { // a home outside profiles/
		homes = append(homes, s.first)
	}
	return homes, err
}

// note writes a line in the default profile's log.
func (s *Server) note(level slog.Level, message string, args ...any) {
	cfg, _ := s.own()
	log, files := logs.Open(cfg.Home, cfg.Logging, secret.New(cfg.Secrets()).Mask)
	log.With("logger", surface).Log(context.Background(), level, message, args...)
	_ = files.Close() // there is nowhere left to say so
}

type logWriter struct{ *Server }

func (w logWriter) Write(line []byte) (int, error) {
	w.note(slog.LevelError, "the web server failed", "error", string(line))
	return len(line), nil
}

// Listen serves at an address, in place of any other, and returns it with the port that it got. Kind tells
// other processes what this one is.
func (s *Server) Listen(address, kind string) (string, error) {
	s.unlisten()
	if err := s.MayListen(address); err != nil {
		return "", err
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return "", fmt.Errorf("the dashboard cannot start: %w; choose another --host or --port (dashboard.host, dashboard.port)", err)
	}
	name, _, _ := net.SplitHostPort(address)
	address = net.JoinHostPort(name, strconv.Itoa(socket.Addr().(*net.TCPAddr).Port))
	lock, holder, err := presence.Claim(lockPath(s.first.Root, address), presence.Holder{Kind: kind, Home: s.first.Root, Address: address})
	if lock == nil {
		return "", errors.Join(cmp.Or(err, fmt.Errorf("process %d serves the dashboard at %s", holder.PID, address)), socket.Close())
	}
	open, closed := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: s.guard(address, s.routes()), BaseContext: func(net.Listener) context.Context { return open },
		ReadHeaderTimeout: 20 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: log.New(logWriter{s}, "", 0),
	}
	go func() { _ = server.Serve(socket) }() // ends when the socket is closed
	go s.tidy(open)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hangUp = func() {
		closed()
		flushing, cancel := context.WithTimeout(context.Background(), lastWords)
		defer cancel()
		_, _, _ = server.Shutdown(flushing), server.Close(), socket.Close() // each only ends what the last has left
		_ = os.Remove(lock.Path())
		_ = lock.Close()
	}
	return address, nil
}

func (s *Server) unlisten() {
	s.mu.Lock()
	hangUp := s.hangUp
	s.hangUp = nil
	s.mu.Unlock()
	if hangUp != nil {
		hangUp()
	}
}

// begin counts work that Shutdown waits for, and returns the profile to do it in.
func (s *Server) begin(home config.Home) (_ *profile.Live, end func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining {
		return nil, nil, errStopping
	}
	live := s.lives[home]
	if live == nil {
		if live, err = profile.OpenLive(home, s.Env(home)); err != nil {
			return nil, nil, err
		}
		s.lives[home] = live
	}
	s.busy++
	s.work.Add(1)
	return live, func() {
		s.mu.Lock()
		s.busy--
		s.mu.Unlock()
		s.work.Done()
	}, nil
}

// Busy counts the turns and jobs that it runs.
func (s *Server) Busy() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.busy
}

// tidy lets go of chats that were left, and of profiles that were deleted.
func (s *Server) tidy(ctx context.Context) {
	for ticks := time.Tick(time.Minute); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		s.mu.Lock()
		s.rooms = slices.DeleteFunc(s.rooms, (*room).abandoned)
		if s.draining {
			s.mu.Unlock()
			return
		}
		s.work.Add(1)
		var gone []*profile.Live
		for home, live := range s.lives {
			if _, err := os.Stat(home.Dir); err != nil && s.busy == 0 {
				gone = append(gone, live)
				delete(s.lives, home)
			}
		}
		lives := maps.Clone(s.lives)
		s.mu.Unlock()
		for _, live := range lives {
			live.Sweep()
		}
		for _, live := range gone {
			_ = live.Close() // its files are gone
		}
		s.work.Done()
	}
}

// Shutdown starts no more turns, and lets those that run finish until ctx ends. Approvals get through meanwhile.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()
	defer context.AfterFunc(ctx, func() { s.cancel(errStopping) })()
	s.work.Wait()
	s.unlisten()
	for _, live := range s.lives {
		if err := live.Close(); err != nil {
			s.note(slog.LevelWarn, "closing a profile failed", "profile", live.Home.Profile, "error", err)
		}
	}
}
