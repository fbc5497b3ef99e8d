package agent

import (
	"cmp"
	"context"
	"io/fs"
	"strings"

	"hermes/internal/host"
)

// These take no lock and start no shell, so a surface may call them while a turn runs.

// Gauge returns about how many tokens the conversation holds, and how many the model's window does.
func (c *Conversation) Gauge(ctx context.Context) (used, window int, err error) {
	r := &run{Conversation: &Conversation{Setup: c.Current(), ID: c.ID}}
	if err := r.load(); err != nil || len(r.messages) == 0 {
		return 0, 0, err
	}
	r.specs = r.Tools.Specs()
	used, _ = r.size()
	return used, r.Model.ContextWindow(ctx, used), nil
}

// WorkingDir returns where an admin's shell is, or would start.
func (c *Conversation) WorkingDir() (string, error) {
	setup := c.Current()
	dir, err := setup.Sessions.State(c.ID, "dir")
	return cmp.Or(dir, setup.Start.Dir), err
}

// ReadDir lists a folder that an admin's @ references can reach. Any other is empty.
func (c *Conversation) ReadDir(ctx context.Context, name string) ([]fs.DirEntry, error) {
	place := c.Current().Start
	start, err := startDir(ctx, place)
	if err != nil {
		return nil, err
	}
	if place.Dir, err = c.WorkingDir(); err != nil {
		return nil, err
	}
	dir, err := startDir(ctx, place)
	if err != nil {
		return nil, err
	}
	facts, err := place.Host.Facts(ctx)
	if err != nil {
		return nil, err
	}
	files, err := place.Host.Files(ctx)
	if err != nil {
		return nil, err
	}
	resolved, err := files.Resolve(host.Join(facts, dir, name))
	if err != nil || !within(dir, resolved) && !within(start, resolved) {
		return nil, err
	}
	return files.ReadDir(resolved)
}

func within(top, name string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(top, "/")+"/")
}
