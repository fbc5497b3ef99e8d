package dashboard

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/presence"
)

// Address is where settings have it listen.
func Address(settings config.Dashboard) string {
	host := strings.Trim(strings.ToLower(settings.Host), "[] ")
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, strconv.Itoa(settings.Port))
}

func lockPath(root, address string) string {
	return filepath.Join(root, "dashboard-"+strings.NewReplacer(":", "_", "/", "_").Replace(address)+".pid")
}

// Running returns the processes that serve the dashboard of a root.
func Running(root string) (holders []presence.Holder) {
	names, _ := fs.Glob(os.DirFS(root), "dashboard-*.pid") // the pattern is valid
	for _, name := range names {
		if holder, held := presence.HolderOf(filepath.Join(root, name)); held && holder.PID > 0 {
			holders = append(holders, holder)
		}
	}
	return holders
}

// Stop ends one of them, and waits for it.
func Stop(ctx context.Context, root string, holder presence.Holder) error {
	if err := holder.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	for ticks := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-ticks {
		if now, held := presence.HolderOf(lockPath(root, holder.Address)); !held || now.PID != holder.PID {
			break
		}
	}
	return ctx.Err()
}

// Service has a gateway serve the dashboard while dashboard.enabled says so. Until then it holds only the settings.
type Service struct {
	options Options
	echo    io.Writer

	mu      sync.Mutex
	server  *Server
	looked  time.Time
	address string // that it listens at
	problem string
}

// NewService returns a gateway.Service that tells echo where it listens, or why not.
func NewService(options Options, echo io.Writer) *Service {
	return &Service{options: options, echo: echo}
}

// Serve implements gateway.Service. The dashboard is no one profile's, so its faults are no fault of this one.
func (s *Service) Serve(live *profile.Live) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server == nil {
		s.server = New(rootOf(live.Home), s.options)
	} else if time.Since(s.looked) < time.Second/2 { // each profile calls at each tick
		return "", nil
	}
	s.looked = time.Now()
	settings, _ := s.server.Settings() // what cannot be read switches nothing on
	switch wanted := Address(settings); {
	case !settings.Enabled:
		s.server.unlisten()
		s.address, s.problem = "", ""
	case wanted == s.address:
	case slices.ContainsFunc(Running(live.Home.Root), func(h presence.Holder) bool { return h.Address == wanted }): // it takes over when that one stops
	default:
		s.listen(wanted)
	}
	return "", nil
}

func (s *Service) listen(address string) {
	var err error
	if s.address, err = s.server.Listen(address, "hermes-gateway"); err == nil {
		s.problem = ""
		fmt.Fprintf(s.echo, "The dashboard is at http://%s. `hermes dashboard link` prints a link that signs in.\n", address)
	} else if err.Error() != s.problem {
		s.problem = err.Error()
		fmt.Fprintln(s.echo, "warning:", err)
		s.server.note(slog.LevelError, "listening failed", "error", err)
	}
}

// Drop implements gateway.Service. The dashboard opens the profiles itself.
func (s *Service) Drop(*profile.Live) {}

// Shutdown implements gateway.Service.
func (s *Service) Shutdown(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server != nil {
		s.server.Shutdown(ctx)
	}
}
