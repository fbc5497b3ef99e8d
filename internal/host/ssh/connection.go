package ssh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"hermes/internal/host"
)

const (
	startTimeout = 25 * time.Second // longer than a dead connection takes to be noticed
	spareKept    = time.Minute      // how often a further connection is checked for being idle
)

// wardenScript runs once on each connection, since sshd leaves processes running when one
// ends. It reports the facts, keeps a list of our process groups, and ends them when its
// input does. Those that only hold detached processes by then are left alone.
const wardenScript = `trap '' HUP PIPE
release=$( . /etc/os-release && echo "$PRETTY_NAME" )
printf '\000facts%s\n%s\n%s\n%s\000' "$(uname -snm)" "${USER:-$(id -un)}" "$HOME" "$release"
exec >/dev/null
groups=' '
while read -r verb group; do
	case $verb in
	watch) groups="$groups$group " ;;
	forget) case $groups in *" $group "*) groups="${groups%% $group *} ${groups#* $group }" ;; esac ;;
	kill) kill -KILL -"$group" ;;
	esac
done
signal() { left=; for group in $groups; do kill -0 "$group" && kill -"$1" -"$group" && left="$left $group"; done; groups=$left; }
signal HUP
[ -z "$groups" ] || { sleep 2; signal KILL; }`

// connection is one login to the server.
type connection struct {
	client     *ssh.Client
	warden     *process
	facts      host.Facts
	sessions   atomic.Int64
	powerShell string // the program's name; blank on Unix
}

func (c *connection) open() (*session, error) {
	channel, requests, err := c.client.OpenChannel("session", nil)
	if err != nil {
		return nil, err
	}
	c.sessions.Add(1)
	s := &session{Channel: channel, conn: c, exited: make(chan struct{})}
	go s.serve(requests)
	return s, nil
}

func (c *connection) tell(verb string, group int) error {
	_, err := fmt.Fprintln(c.warden, verb, group)
	return err
}

// greet learns what kind of system the server is, and starts the warden.
func (c *connection) greet() error {
	if strings.Contains(string(c.client.ServerVersion()), "Windows") {
		return c.greetWindows()
	}
	s, err := c.open()
	if err != nil {
		return err
	}
	if c.warden, err = s.start(host.Command{Args: []string{"/bin/sh", "-c", "exec 2>/dev/null; " + wardenScript}}, "", new(atomic.Uint64)); err != nil {
		return err
	}
	report, err := readMarked(c.warden.stdout, "facts")
	if err != nil {
		return errLost
	}
	lines := strings.Split(report, "\n")
	system := strings.Fields(lines[0])
	if len(lines) < 4 || len(system) != 3 {
		return fmt.Errorf("uname and id gave %q, which does not describe a Unix system", report)
	}
	c.facts = host.Facts{OS: strings.ToLower(system[0]), Hostname: system[1], Arch: host.GoArch(system[2]), User: lines[1], Home: lines[2], Release: lines[3]}
	return nil
}

// connect adds a connection, unless someone else has added one that is not among tried.
func (h *Host) connect(ctx context.Context, tried []*connection) (_ *connection, fresh bool, err error) {
	select {
	case h.dialing <- struct{}{}:
		defer func() { <-h.dialing }()
	case <-ctx.Done():
		return nil, false, context.Cause(ctx)
	}
	if c := h.untried(tried); c != nil {
		return c, false, nil
	}
	if h.unusable != nil {
		return nil, false, h.unusable
	}
	if h.life.Err() != nil {
		return nil, false, errClosed
	}
	client, err := h.target.dial(ctx, h.settings.Local)
	if err != nil {
		return nil, false, err
	}
	c := &connection{client: client}
	stop := context.AfterFunc(ctx, func() { client.Close() })
	if err = c.greet(); !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		client.Close()
		return nil, false, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.life.Err() != nil {
		client.Close()
		return nil, false, errClosed
	}
	h.connections = append(h.connections, c)
	h.facts.Store(&c.facts)
	go h.keep(c)
	return c, true, nil
}

func (h *Host) untried(tried []*connection) *connection {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.connections {
		if !slices.Contains(tried, c) {
			return c
		}
	}
	return nil
}

// keep holds a connection until it fails, or is an idle spare.
func (h *Host) keep(c *connection) {
	for tick, needed := time.Tick(spareKept), true; needed; {
		select {
		case <-c.warden.exited:
			needed = false
		case <-tick:
			needed = c.sessions.Load() > 1 || h.untried(nil) == c
		}
	}
	h.mu.Lock()
	h.connections = slices.DeleteFunc(h.connections, func(other *connection) bool { return other == c })
	h.mu.Unlock()
	c.client.Close()
}

// session opens a session on a connection that has room, connecting anew if need be. Nothing
// has been sent to run at this point, so trying again is safe.
func (h *Host) session(ctx context.Context) (*session, error) {
	var tried []*connection
	for {
		c, fresh := h.untried(tried), false
		if c == nil {
			var err error
			if c, fresh, err = h.connect(ctx, tried); err != nil {
				return nil, fmt.Errorf("cannot connect to %s: %w", h.name, err)
			}
		}
		s, err := c.open()
		_, full := errors.AsType[*ssh.OpenChannelError](err)
		switch {
		case err == nil:
			return s, nil
		case fresh && full && c.sessions.Load() == 1:
			c.client.Close()
			return nil, fmt.Errorf("%s allows only one session a connection; set MaxSessions to 2 or more in its sshd_config", h.name)
		case fresh && !full:
			return nil, fmt.Errorf("cannot connect to %s: %w", h.name, errLost)
		}
		tried = append(tried, c)
	}
}
