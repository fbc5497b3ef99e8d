// Package ssh is a host that is reached over SSH, by a client in this process.
// docs/ssh.md says which of OpenSSH's files and settings it follows.
package ssh

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/program"
	"hermes/internal/host/shellfs"
)

var errClosed = errors.New("the host is closed")

// Settings say which server to use. What they leave blank comes from ~/.ssh/config.
type Settings struct {
	Name            string // in terminal.hosts; blank for a profile's own host
	Host, User, Key string
	Port            int
	// Local is this machine's environment, for HOME, SSH_AUTH_SOCK and a ProxyCommand.
	// None of it goes to the server.
	Local config.Env
	Pass  []string // NAME=value, for every command
}

// Host runs processes and opens files as one user of one server.
type Host struct {
	settings Settings
	name     string
	target   *target
	unusable error // why there is no target

	life context.Context
	end  context.CancelFunc

	dialing     chan struct{} // held while connecting
	mu          sync.Mutex
	connections []*connection
	facts       atomic.Pointer[host.Facts]

	login       shared[string]
	loginFailed atomic.Bool
	sftp        shared[*fileServer]
	shellFiles  *shellfs.FS
	// changes counts all that we sent which could change a file.
	changes   atomic.Uint64
	installer program.Installer
}

// New reads ssh_config, once, so that the name stands for one server. It does not connect,
// and a fault shows when the host is first used.
func New(settings Settings) *Host {
	h := &Host{settings: settings, name: settings.Host, dialing: make(chan struct{}, 1), installer: program.NewInstaller()}
	h.life, h.end = context.WithCancel(context.Background())
	given := map[string][]string{}
	if settings.User != "" {
		given["user"] = []string{settings.User}
	}
	if settings.Port != 0 {
		given["port"] = []string{strconv.Itoa(settings.Port)}
	}
	if h.target, h.unusable = resolve(settings, settings.Host, given, 0); h.unusable == nil {
		h.name = h.target.String()
	}
	if settings.Name != "" {
		h.name = settings.Name + " (" + h.name + ")"
	}
	h.shellFiles = shellfs.New(plain{h})
	return h
}

// Name implements host.Host.
func (h *Host) Name() string { return h.name }

// Facts implements host.Host.
func (h *Host) Facts(ctx context.Context) (host.Facts, error) {
	if h.facts.Load() == nil {
		ctx, cancel := h.starting(ctx)
		defer cancel()
		if _, _, err := h.connect(ctx, nil); err != nil {
			return host.Facts{}, fmt.Errorf("cannot connect to %s: %w", h.name, err)
		}
	}
	return *h.facts.Load(), nil
}

// Folders implements host.Remote. A conversation opens with it, so the next command logs in afresh.
func (h *Host) Folders(ctx context.Context) (start, cache string, err error) {
	h.login.forget()
	facts, err := h.Facts(ctx)
	return facts.Home, cacheOf(facts), err
}

func cacheOf(facts host.Facts) string { return path.Join(facts.Home, ".cache/hermes") }

// Start implements host.Host.
func (h *Host) Start(ctx context.Context, command host.Command) (host.Process, error) {
	login, err := h.login.get(ctx, h.captureLogin)
	if err != nil {
		return nil, err
	}
	command.Env = slices.Concat(h.settings.Pass, command.Env)
	return h.startProcess(ctx, command, login)
}

// plain starts our own helpers, which no sandbox holds. They go without the login environment,
// whose PATH may name a folder that confined commands can write.
type plain struct{ *Host }

func (h plain) Start(ctx context.Context, command host.Command) (host.Process, error) {
	return h.startProcess(ctx, command, "")
}

func (h *Host) startProcess(ctx context.Context, command host.Command, login string) (host.Process, error) {
	p, err := h.start(ctx, command, login)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (h *Host) start(ctx context.Context, command host.Command, login string) (*process, error) {
	ctx, cancel := h.starting(ctx)
	defer cancel()
	return await(ctx, func() (*process, error) {
		s, err := h.session(ctx)
		if err != nil {
			return nil, err
		}
		if ctx.Err() != nil {
			s.Close()
			return nil, context.Cause(ctx)
		}
		p, err := s.start(command, login, &h.changes)
		if errors.Is(err, errLost) {
			return nil, fmt.Errorf("%w while the process was starting, so the outcome is unknown", err)
		} else if err != nil {
			return nil, err
		}
		_ = s.conn.tell("watch", p.pid) // if the connection is gone, Wait says so
		go func() {
			if <-s.exited; s.err == nil {
				_ = s.conn.tell("forget", p.pid)
			}
		}()
		return p, nil
	}, func(p *process) { _ = p.Kill(); p.Close() })
}

// starting bounds the time to connect and to start something.
func (h *Host) starting(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := startTimeout
	if h.target != nil {
		limit += h.target.seconds("connecttimeout", connectSeconds)
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s gave no answer within %s", h.name, limit))
}

// Close implements host.Host. The server ends what is still running.
func (h *Host) Close() error {
	h.mu.Lock()
	h.end()
	for _, c := range h.connections {
		c.client.Close()
	}
	h.mu.Unlock()
	return h.shellFiles.Close()
}
