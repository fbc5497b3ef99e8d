package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"hermes/internal/config"
	"hermes/internal/turn"
)

// settling is how long a changed file must stay the same before it is read: an editor may be halfway through.
const settling = 25 * time.Millisecond

// Live is a profile that a daemon serves. It follows edits to the profile's files, and holds on to
// the last good settings through a bad one.
type Live struct {
	Home config.Home
	// Turns counts what has run, for metrics.
	Turns struct{ Running, Done, Failed atomic.Int64 }

	// Admins, if the gateway sets it, finds a way to put a member's request to the admins in chat.
	Admins func() turn.Asker
	// Posted, which the gateway sets, has it send what is in the outbox now, and not at its next tick.
	Posted func()

	inherited config.Env

	mu      sync.Mutex
	current *Profile
	stamp   config.Stamp
	problem error
	closed  bool

	pool    pool
	waiting sync.Map // of *turn.Waiting
}

// OpenLive opens a profile with its settings, or else with those that last worked.
func OpenLive(home config.Home, inherited config.Env) (*Live, error) {
	l := &Live{Home: home, inherited: inherited, stamp: home.Stamp(), pool: pool{chats: map[string]*pooled{}}}
	if l.problem = l.load(config.LoadUnattended); l.problem != nil && l.load(config.LoadLastGood) != nil {
		return nil, l.problem
	}
	return l, nil
}

func (l *Live) load(read func(config.Home, config.Env) (*config.Config, error)) error {
	cfg, err := read(l.Home, l.inherited)
	if err != nil {
		return err
	}
	dir, err := SettleDaemon(cfg)
	if err != nil {
		return err
	}
	p, err := open(cfg, Overrides{Dir: dir}, l.current)
	if err != nil {
		return err
	}
	p.live = l
	if _, _, err := p.selectTools(Opening{}); err != nil {
		return errors.Join(err, p.Close())
	}
	for _, problem := range p.Hooks.Unmet() {
		p.Log.Warn(problem)
	}
	if err := cfg.KeepAsGood(); err != nil {
		p.Log.Warn("the settings work, but no copy of them could be kept", "error", err)
	}
	if old := l.current; old != nil {
		go func() { p.Note("closing the old settings", old.Close()) }() // a host may be slow to go
	}
	l.current = p
	return nil
}

// Profile returns the profile as its files have it now. The caller closes it.
func (l *Live) Profile() *Profile {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refresh()
	l.current.life.hold()
	return l.current
}

// Config returns the settings in force, which is a new value after each reload, and why the files are not those.
func (l *Live) Config() (_ *config.Config, problem error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refresh()
	return l.current.Config, l.problem
}

func (l *Live) refresh() {
	if l.closed || l.Home.Stamp() == l.stamp {
		return
	}
	for tries := 0; tries < 20 && l.Home.Stamp() != l.stamp; tries++ {
		l.stamp = l.Home.Stamp()
		time.Sleep(settling)
	}
	l.problem = l.current.agent.Masker.Error(l.load(config.LoadUnattended))
}

// AskAdmins returns a way to ask the admins in chat, or nil if none can be reached.
func (l *Live) AskAdmins() turn.Asker {
	if l.Admins == nil {
		return nil
	}
	return l.Admins()
}

// count counts a turn as running until it is told how that ended.
func (l *Live) count() (ended func(*error)) {
	l.Turns.Running.Add(1)
	return func(err *error) {
		l.Turns.Running.Add(-1)
		if l.Turns.Done.Add(1); *err != nil && !errors.Is(*err, context.Canceled) {
			l.Turns.Failed.Add(1)
		}
	}
}

// Close ends every conversation. Their turns must have ended, and none may start.
func (l *Live) Close() error {
	err := l.closeChats(func(*pooled) bool { return true })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	return errors.Join(err, l.current.Close())
}

// placeKey differs between settings that would put a tool on another host, or give it another reach.
func placeKey(cfg *config.Config, launchDir string) string {
	terminal := cfg.Terminal
	terminal.Timeout = 0
	key := fmt.Sprint(terminal, cfg.Tools, cfg.Agent.Workdir, cfg.Team.MemberSandbox, cfg.Var("HERMES_WRITE_SAFE_ROOT"), launchDir,
		driverEnv(cfg, terminal.Backend), forwarded(cfg, terminal.Host))
	for _, name := range terminal.HostNames() {
		key += fmt.Sprint(forwarded(cfg, terminal.Hosts[name]), driverEnv(cfg, terminal.Hosts[name].Backend))
	}
	return key
}

// SettleDaemon readies settings that were just loaded for a process with no directory of its own, and returns the one to use.
func SettleDaemon(cfg *config.Config) (string, error) {
	if cfg.Terminal.Cwd == config.Defaults().Terminal.Cwd {
		cfg.Terminal.Cwd = cmp.Or(cfg.Var("MESSAGING_CWD"), cfg.Terminal.Cwd)
	}
	// What confines or mounts the starting folder must not take the user's home, and so ours, for it.
	dir := cfg.Inherited["HOME"]
	if dir == "" || cfg.Terminal.Sandbox == config.SandboxWorkspace || cfg.Terminal.DockerMountCwd {
		dir = cfg.Home.Path("workspace")
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
	}
	return dir, nil
}
