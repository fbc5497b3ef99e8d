package agent

import (
	"context"
	"errors"

	"hermes/internal/host"
	"hermes/internal/host/shell"
)

// Place is a host, and where a conversation starts on it.
type Place struct {
	Host    host.Host
	Dir     string       // may start with ~, or be relative to the home there
	Release func() error // frees what Host holds for this conversation
}

// namedShell opens the conversation's shell on a named host when a call first asks for it.
func (r *run) namedShell(ctx context.Context, name string) (*shell.Shell, error) {
	if sh := r.named[name]; sh != nil {
		return sh, nil
	}
	place, err := r.OpenHost(ctx, name)
	if err != nil {
		return nil, err
	}
	dir, err := startDir(ctx, place)
	if err != nil {
		return nil, errors.Join(err, place.Release())
	}
	r.named[name] = shell.New(place.Host, dir, r.ShellEnv)
	r.releases = append(r.releases, place.Release)
	return r.named[name], nil
}

// Shells returns the shells that the conversation has opened. It is not for use during a turn.
func (c *Conversation) Shells() (shells []*shell.Shell) {
	if c.shell != nil {
		shells = append(shells, c.shell)
	}
	for _, sh := range c.named {
		shells = append(shells, sh)
	}
	return shells
}
