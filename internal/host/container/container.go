// Package container is a host inside a Docker or Podman container, driven through the engine's
// own program. docs/containers.md describes it for users.
//
// One container serves every process that has the same home, host name and settings. Each of
// those holds a lock on it, so that another can tell whether it may be removed, and keeps a
// warden inside it, which ends what that process started once the process is gone.
package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/claim"
	"hermes/internal/host/shellfs"
	"hermes/internal/host/warden"
)

// Options describe a container.
type Options struct {
	Settings config.Host
	Home     config.Home
	Name     string   // in terminal.hosts; blank for the profile's own host
	Siblings []string // the names of all the profile's containers; those of other names are orphans

	Engine    string   // the docker or podman program
	EngineEnv []string // its environment, none of which enters the container
	Forward   []string // NAME=value for every process in the container

	LaunchDir string // where relative paths start
	Workdir   string // agent.workdir
	// Program is the file of this program, to mount for enforcing path limits. Blank for none.
	Program string
}

// Host implements host.Host and host.Remote.
type Host struct {
	options Options
	engine  engine
	files   *shellfs.FS

	turn    chan struct{} // held while connecting or closing
	current atomic.Pointer[connection]
	claim   *claim.Claim // guarded by turn
	closed  bool         // guarded by turn
}

// connection is a running container, and what is known of it.
type connection struct {
	warden    *warden.Warden
	facts     host.Facts
	mounts    []mount
	notices   []string
	noProgram error
}

// New returns a host whose container starts when it is first needed.
func New(options Options) *Host {
	h := &Host{options: options, engine: newEngine(options.Engine, options.EngineEnv), turn: make(chan struct{}, 1)}
	h.files = shellfs.New(h)
	return h
}

// Name implements host.Host.
func (h *Host) Name() string { return cmp.Or(h.options.Name, h.options.Settings.Backend) }

// connect returns the running container, and brings it back if it is known to be gone.
func (h *Host) connect(ctx context.Context) (*connection, error) {
	if c := h.current.Load(); c != nil && c.warden.Alive() {
		return c, nil
	}
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if h.closed {
		return nil, fs.ErrClosed
	}
	if c := h.current.Load(); c != nil && c.warden.Alive() {
		return c, nil
	}
	c, err := h.bringUp(ctx)
	if err != nil {
		return nil, fmt.Errorf("host %s: %w", h.Name(), err)
	}
	h.current.Store(c)
	return c, nil
}

// Facts implements host.Host.
func (h *Host) Facts(ctx context.Context) (host.Facts, error) {
	c, err := h.connect(ctx)
	if err != nil {
		return host.Facts{}, err
	}
	return c.facts, nil
}

// Notices tells what was asked of the engine in vain.
func (h *Host) Notices(ctx context.Context) ([]string, error) {
	c, err := h.connect(ctx)
	if err != nil {
		return nil, err
	}
	return slices.Clone(c.notices), nil
}

// Files implements host.Host.
func (h *Host) Files(ctx context.Context) (host.FS, error) { return h.files.With(ctx), nil }

// Workdir is agent.workdir as an absolute path, the same outside and inside. It may be blank.
func (h *Host) Workdir() string {
	if h.options.Workdir == "" {
		return ""
	}
	return h.abs(h.options.Workdir)
}

// Inside returns the places where mounts show a folder of this machine.
func (h *Host) Inside(ctx context.Context, dir string) (places []string, _ error) {
	c, err := h.connect(ctx)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	for _, m := range c.mounts {
		source, err := filepath.EvalSymlinks(m.Source)
		if err != nil { // it is on the engine's own machine, or no folder at all
			continue
		}
		if rest, err := filepath.Rel(source, dir); err == nil && filepath.IsLocal(rest) {
			places = append(places, path.Join(m.Destination, rest))
		}
	}
	return places, nil
}

// Folders implements host.Remote.
func (h *Host) Folders(ctx context.Context) (start, cache string, err error) {
	c, err := h.connect(ctx)
	if err != nil {
		return "", "", err
	}
	return cmp.Or(h.Workdir(), workspacePath), c.warden.Cache, nil
}

// Program implements host.Remote.
func (h *Host) Program(ctx context.Context) (string, error) {
	c, err := h.connect(ctx)
	if err == nil {
		err = c.noProgram
	}
	if err != nil {
		return "", err
	}
	return programPath, nil
}

// Close ends what this host started. A throw-away container goes with its last user.
func (h *Host) Close() error {
	err := h.files.Close()
	h.turn <- struct{}{}
	defer func() { <-h.turn }()
	h.closed = true
	if c := h.current.Swap(nil); c != nil {
		c.warden.Dismiss()
	}
	return errors.Join(err, h.leave())
}
