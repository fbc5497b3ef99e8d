package agent

import (
	"context"
	"errors"
	"io"
	"slices"

	"hermes/internal/host"
	"hermes/internal/host/shell"
	"hermes/internal/turn"
)

// Place is a host, and where a conversation starts on it.
type Place struct {
	Host    host.Host
	Dir     string       // may start with ~, or be relative to the home there
	Env     []string     // NAME=value, for its shell
	Release func() error // frees what Host holds for this conversation
}

// seat is what one caller has in a conversation. No shell or grant passes to another caller,
// nor to the same one in another role.
type seat struct {
	Place
	shell    *shell.Shell
	named    map[string]*shell.Shell
	kept     map[string]io.Closer
	releases []func() error
	dirKey   string // of the session's state
	savedDir string
	hinted   map[string]bool
	granted  map[string]bool
}

// sit finds or makes the caller's seat. A new one has no shell until the turn has settled.
func (r *run) sit(ctx context.Context, caller turn.Caller) (err error) {
	r.tools = r.ToolsOf(caller)
	if r.seat = r.seats[caller]; r.seat != nil {
		return nil
	}
	s := &seat{Place: r.Start, dirKey: "dir", hinted: map[string]bool{}, granted: map[string]bool{}, named: map[string]*shell.Shell{}, kept: map[string]io.Closer{}}
	if r.Shared {
		s.dirKey += " " + caller.ID
	}
	if caller.Role != turn.Admin {
		if s.Place, err = r.OpenWorkspace(ctx, caller); err != nil {
			return err
		}
		s.dirKey, s.releases = "member dir "+caller.ID, append(s.releases, s.Release)
	}
	if s.Dir, err = startDir(ctx, s.Place); err != nil {
		return errors.Join(err, s.close())
	}
	if r.seats == nil {
		r.seats = map[turn.Caller]*seat{}
	}
	r.seat, r.seats[caller], r.began = s, s, true
	return nil
}

// namedShell opens the caller's shell on a named host when a call first asks for it.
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
	r.named[name] = r.newShell(place, dir)
	r.releases = append(r.releases, place.Release)
	return r.named[name], nil
}

func (c *Conversation) newShell(place Place, dir string) *shell.Shell {
	return shell.New(place.Host, dir, append(slices.Clip(place.Env), "HERMES_SESSION_ID="+c.ID))
}

func (s *seat) keep(name string, open func() io.Closer) io.Closer {
	if s.kept[name] == nil {
		s.kept[name] = open()
		s.releases = append(s.releases, s.kept[name].Close)
	}
	return s.kept[name]
}

func (s *seat) shells() (shells []*shell.Shell) {
	if s.shell != nil {
		shells = append(shells, s.shell)
	}
	for _, sh := range s.named {
		shells = append(shells, sh)
	}
	return shells
}

func (s *seat) close() (err error) {
	for _, sh := range s.shells() {
		err = errors.Join(err, sh.Close())
	}
	for _, release := range s.releases {
		err = errors.Join(err, release())
	}
	return err
}

// Running returns the live background processes of the callers that are wanted. It is not for use during a turn.
func (c *Conversation) Running(wanted func(turn.Caller) bool) (jobs []*shell.Job) {
	for caller, s := range c.seats {
		for _, sh := range s.shells() {
			jobs = append(jobs, slices.DeleteFunc(slices.Clone(sh.Jobs()), func(job *shell.Job) bool { return job.Exited() || !wanted(caller) })...)
		}
	}
	return jobs
}

// vacate ends every caller's processes, and frees the places.
func (c *Conversation) vacate() (err error) {
	for _, s := range c.seats {
		err = errors.Join(err, s.close())
	}
	c.seats = nil
	return errors.Join(err, c.Start.Release())
}
