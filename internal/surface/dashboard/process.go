package dashboard

import (
	"context"
	"fmt"
	"io"
	"io/fs"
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
	if err := syscall.Kill(holder.PID, syscall.SIGTERM); err != nil {
		return fmt.Errorf("signal process %d: %w", holder.PID, err)
	}
	for ticks := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-ticks {
		if now, held := presence.HolderOf(lockPath(root, holder.Address)); !held || now.PID != holder.PID {
			break
		}
	}
	return ctx.Err()
}

// Service has the gateway serve the dashboard while dashboard.enabled says so. Until then it holds nothing.
type Service struct {
	options Options
	echo    io.Writer

	mu              sync.Mutex
	server          *Server
	wanted, address string
}

// NewService returns a gateway.Service that tells echo where it listens.
func NewService(options Options, echo io.Writer) *Service {
	return &Service{options: options, echo: echo}
}

// Serve implements gateway.Service.
func (s *Service) Serve(live *profile.Live) (_ string, err error) {
	if live.Home.Dir != live.Home.Root {
		return "", nil
	}
	cfg, _ := live.Config()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch wanted := Address(cfg.Dashboard); {
	case !cfg.Dashboard.Enabled && s.server == nil:
	case !cfg.Dashboard.Enabled:
		s.server.unlisten()
		s.address = ""
	case s.address != "" && wanted == s.wanted:
	case slices.ContainsFunc(Running(live.Home.Root), func(h presence.Holder) bool { return h.Address == wanted }): // it takes over when that one stops
	default:
		if s.server == nil {
			s.server = New(live.Home, s.options)
		}
		s.wanted = wanted
		if s.address, err = s.server.Listen(wanted, "hermes-gateway"); err == nil {
			fmt.Fprintf(s.echo, "The dashboard is at http://%s. `hermes dashboard link` prints a link that signs in.\n", s.address)
		}
	}
	return "", err
}

// Drop implements gateway.Service. The default profile is never dropped, and the dashboard opens the others itself.
func (s *Service) Drop(*profile.Live) {}

// Shutdown implements gateway.Service.
func (s *Service) Shutdown(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server != nil {
		s.server.Shutdown(ctx)
	}
}
