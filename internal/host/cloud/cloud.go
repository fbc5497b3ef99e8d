// Package cloud is a host in a sandbox that is made on first use and stopped when nobody needs it.
// A Driver, one for each service, only makes it, runs shell text in it and stops it.
// docs/backends.md describes it for users.
package cloud

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/claim"
	"hermes/internal/host/program"
	"hermes/internal/host/shellfs"
	"hermes/internal/host/warden"
)

// Options describe a sandbox.
type Options struct {
	Driver   Driver
	Settings config.Host
	Home     config.Home
	Name     string   // in terminal.hosts; blank for the profile's own host
	Task     string   // gives a sandbox of its own, which goes at Close and no sooner
	Forward  []string // NAME=value for every process
	// Note hears of failures that no caller is waiting for.
	Note func(what string, err error)
}

// Host implements host.Host and host.Remote.
type Host struct {
	options   Options
	files     *shellfs.FS
	installer program.Installer
	known     atomic.Pointer[description] // outlasts the sandbox, so that asking wakes nothing

	turn    chan struct{} // held while starting or stopping the sandbox
	current *connection   // guarded by turn, like the next three
	claim   *claim.Claim
	box     Box
	closed  bool

	lastUse atomic.Pointer[time.Time]
	working sync.Map // of *process
}

// description is what is known of a sandbox.
type description struct {
	facts            host.Facts
	workspace, cache string
	notices          []string
}

// connection is a running sandbox.
type connection struct {
	Sandbox
	warden *warden.Warden
	life   context.Context
	end    context.CancelFunc // cuts off every process
}

// New returns a host whose sandbox starts when it is first needed.
func New(options Options) *Host {
	h := &Host{options: options, installer: program.NewInstaller(), turn: make(chan struct{}, 1)}
	h.files = shellfs.New(h)
	return h
}

// ForTask returns a host like this one, with a sandbox of its own.
func (h *Host) ForTask(task string) *Host {
	options := h.options
	options.Task = task
	return New(options)
}

// Name implements host.Host.
func (h *Host) Name() string { return cmp.Or(h.options.Name, h.options.Settings.Backend) }

func (h *Host) describe(ctx context.Context) (description, error) {
	if h.known.Load() == nil {
		if _, err := h.connect(ctx); err != nil {
			return description{}, err
		}
	}
	return *h.known.Load(), nil
}

// Facts implements host.Host.
func (h *Host) Facts(ctx context.Context) (host.Facts, error) {
	d, err := h.describe(ctx)
	return d.facts, err
}

// Notices tells what was asked of the service in vain.
func (h *Host) Notices(ctx context.Context) ([]string, error) {
	d, err := h.describe(ctx)
	return slices.Clone(d.notices), err
}

// Folders implements host.Remote.
func (h *Host) Folders(ctx context.Context) (start, cache string, _ error) {
	d, err := h.describe(ctx)
	return d.workspace, d.cache, err
}

// Program implements host.Remote.
func (h *Host) Program(ctx context.Context) (string, error) {
	d, err := h.describe(ctx)
	if err != nil {
		return "", err
	}
	return h.installer.Install(ctx, d.facts, d.cache, h.Start)
}

// Files implements host.Host.
func (h *Host) Files(ctx context.Context) (host.FS, error) { return h.files.With(ctx), nil }

// Start implements host.Host. A sandbox that has stopped is brought back first; once a command
// has been sent, it is never sent again.
func (h *Host) Start(ctx context.Context, command host.Command) (host.Process, error) {
	p := &process{host: h, idle: command.Idle}
	h.working.Store(p, nil)
	c, err := h.connect(ctx)
	if err == nil && c.warden.Ping() != nil {
		c, err = h.connect(ctx)
	}
	if err == nil {
		command.Env = slices.Concat(h.options.Forward, command.Env)
		p.Process, err = c.warden.Start(ctx, command)
	}
	if err != nil {
		p.finish()
		return nil, err
	}
	h.touch()
	p.started.Store(true)
	go func() {
		_, _ = p.Wait()
		p.finish()
	}()
	return p, nil
}

// Close ends what this host started. The sandbox stops with its last user.
func (h *Host) Close() error {
	err := h.files.Close()
	h.turn <- struct{}{}
	defer func() { <-h.turn }()
	h.closed = true
	return errors.Join(err, h.leave(stopTimeout))
}

// connect returns the running sandbox.
func (h *Host) connect(ctx context.Context) (_ *connection, err error) {
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if h.closed {
		return nil, fs.ErrClosed
	}
	if h.current == nil || !h.current.warden.Alive() {
		err = h.bringUp(ctx)
	}
	return h.current, err
}
