// Package service runs a part of Hermes under systemd or launchd.
package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hermes/internal/atomicfile"
)

// Unit is one long-running command. The command must drain and exit on SIGTERM, and drain and
// exit with code 75 on SIGUSR1.
type Unit struct {
	Machine
	Name        string // starts with "hermes-"
	Description string
	Command     []string
	HermesHome  string
	StopTimeout time.Duration
}

// State is what is known of a unit.
type State struct {
	Installed bool
	Python    bool // the file starts the Python Hermes
	Active    bool // running, or about to be started again
}

// Installation is what Install did.
type Installation struct {
	Unchanged bool
	Python    bool   // the file that it replaced started the Python Hermes
	Backup    string // where that file, or any other that it replaced, is kept
	Advice    string // what is left for the user to do
}

var (
	ErrNotInstalled = errors.New("the service is not installed")
	ErrPython       = errors.New("the service still starts the Python Hermes")
)

// manager is systemd or launchd, for one unit.
type manager interface {
	path() string
	render() string
	// prepare fails if the manager cannot be reached, before any file is written.
	prepare(ctx context.Context) (advice string, err error)
	enable(ctx context.Context, changed bool) error
	disable(ctx context.Context) error
	start(ctx context.Context) error
	stop(ctx context.Context) error
	restart(ctx context.Context) error
	active(ctx context.Context) bool
	// forget is called once the file is gone.
	forget(ctx context.Context) error
}

func (u Unit) manager() manager {
	if u.Launchd {
		return launchd{u}
	}
	return systemd{u}
}

// Path is the unit's file.
func (u Unit) Path() string { return u.manager().path() }

// State starts no program unless the unit is installed.
func (u Unit) State(ctx context.Context) (State, error) {
	text, err := u.read()
	if errors.Is(err, ErrNotInstalled) {
		return State{}, nil
	}
	return State{Installed: true, Python: startsPython(text), Active: u.manager().active(ctx)}, err
}

func (u Unit) read() (string, error) {
	data, err := os.ReadFile(u.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return "", ErrNotInstalled
	}
	return string(data), err
}

func startsPython(text string) bool { return strings.Contains(text, "hermes_cli.main") }

// Install writes the unit and has it start at boot or login. It starts nothing now. A file that
// differs is replaced only with force, or if it starts the Python Hermes.
func (u Unit) Install(ctx context.Context, force bool) (done Installation, err error) {
	if err := u.mayInstall(); err != nil {
		return done, err
	}
	manager, path := u.manager(), u.Path()
	old, err := u.read()
	existed := err == nil
	if !existed && !errors.Is(err, ErrNotInstalled) {
		return done, err
	}
	text := manager.render()
	done.Unchanged, done.Python = old == text, startsPython(old)
	if existed && !done.Unchanged && !done.Python && !force {
		return done, fmt.Errorf("%s exists and differs from what would be written; replace it with --force", path)
	}
	if done.Advice, err = manager.prepare(ctx); err != nil {
		return done, err
	}
	if existed && !done.Unchanged {
		done.Backup = path + ".bak"
		if err := write(done.Backup, old, 0o600); err != nil { // people put keys in their units
			return done, err
		}
	}
	if !done.Unchanged {
		if err := write(path, text, 0o644); err != nil {
			return done, err
		}
	}
	return done, manager.enable(ctx, !done.Unchanged)
}

func write(path, text string, mode fs.FileMode) error {
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = atomicfile.WriteExact(path, []byte(text), mode)
	}
	return err
}

// Uninstall stops the unit and removes its file.
func (u Unit) Uninstall(ctx context.Context) error {
	if _, err := u.read(); err != nil {
		return err
	}
	if err := u.manager().disable(ctx); err != nil {
		return err
	}
	if err := os.Remove(u.Path()); err != nil && !errors.Is(err, fs.ErrNotExist) { // systemctl removes a link itself
		return err
	}
	return u.manager().forget(ctx)
}

// Start starts the unit, unless it is running.
func (u Unit) Start(ctx context.Context) error {
	if err := u.startable(); err != nil {
		return err
	}
	return u.manager().start(ctx)
}

// Stop drains and ends the unit.
func (u Unit) Stop(ctx context.Context) error {
	if _, err := u.read(); err != nil {
		return err
	}
	return u.manager().stop(ctx)
}

// Restart hands the job to the manager and returns at once: the caller may be a turn that the
// unit is about to wait for.
func (u Unit) Restart(ctx context.Context) error {
	if err := u.startable(); err != nil {
		return err
	}
	return u.manager().restart(ctx)
}

func (u Unit) startable() error {
	text, err := u.read()
	if startsPython(text) {
		return ErrPython
	}
	return err
}
