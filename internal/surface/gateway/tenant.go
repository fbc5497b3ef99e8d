package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/config"
	"hermes/internal/guard/quote"
	"hermes/internal/guard/secret"
	"hermes/internal/ops/advisory"
	"hermes/internal/profile"
	"hermes/internal/store/inbox"
	"hermes/internal/store/logs"
	"hermes/internal/store/outbox"
	"hermes/internal/store/statedb"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/tool/hook"
)

const (
	retryOpening = 5 * time.Second
	sweepEvery   = time.Minute
	// lastSends is how long a gateway that stops waits for its outbox.
	lastSends = 5 * time.Second
)

var errStopping = errors.New("the gateway is stopping")

// tenant is one profile in the daemon.
type tenant struct {
	daemon     *Daemon
	home       config.Home
	neighbours []string // the profiles of the process, with this one
	env        config.Env
	started    time.Time
	log        *slog.Logger
	logFiles   io.Closer
	masker     atomic.Pointer[secret.Masker]

	// For tend alone.
	lock             *flock.Flock
	tokens           map[string]*flock.Flock
	applied          *config.Config
	triedAt, sweptAt time.Time
	triedStamp       config.Stamp
	savedStatus      string
	stopTicks        func()

	// Set once, when the profile opens.
	live   *profile.Live
	db     *statedb.DB
	inbox  *inbox.Inbox
	outbox *outbox.Outbox

	life, turns      context.Context // the turns end first
	endLife          context.CancelFunc
	endTurns         context.CancelCauseFunc
	workers, senders sync.WaitGroup

	mu         sync.Mutex
	opened     bool
	draining   bool
	problem    error // why it is not served, or not as its files say
	listening  string
	serviceErr error
	links      map[string]*link
	linked     *config.Config // what links follow
	queues     map[string]*queue
	slots      chan struct{} // nil without max_concurrent_sessions
	couriers   map[outbox.Address]bool
	questions  []*question
	diskErr    error // why the status could not be saved
	alerted    []outbox.Address
	warned     map[outbox.Address]time.Time // that nothing can be saved
}

func (d *Daemon) newTenant(home config.Home, neighbours []string) *tenant {
	t := &tenant{
		daemon: d, home: home, neighbours: neighbours, env: d.Env, started: time.Now(), tokens: map[string]*flock.Flock{},
		links: map[string]*link{}, queues: map[string]*queue{}, couriers: map[outbox.Address]bool{}, warned: map[outbox.Address]time.Time{},
	}
	if home.Dir != d.Owner {
		t.env = d.Env.ForOtherProfile()
	}
	t.life, t.endLife = context.WithCancel(context.Background())
	t.turns, t.endTurns = context.WithCancelCause(t.life)
	t.log, t.logFiles = logs.OpenGateway(home, config.Defaults().Logging, t.mask, func(line []byte) {
		d.echoing.Lock()
		defer d.echoing.Unlock()
		fmt.Fprintf(d.Echo, "%s: %s", home.Profile, line)
	})
	return t
}

func (t *tenant) mask(text string) string { return t.masker.Load().Mask(text) }

func (t *tenant) config() *config.Config {
	cfg, _ := t.live.Config()
	return cfg
}

// contain keeps a panic from the other profiles, and reports whether there was none.
func (t *tenant) contain(step func()) (ok bool) {
	defer func() {
		if cause := recover(); cause != nil {
			t.log.Error("panic, which is a bug in hermes", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	step()
	return true
}

// note logs the failure of something that nobody waits for, and reports whether there was one.
func (t *tenant) note(what string, err error) bool {
	if err != nil {
		t.log.Error(what+" failed", "error", err)
	}
	return err != nil
}

func (t *tenant) start() {
	t.contain(t.tend)
	ctx, cancel := context.WithCancel(t.life)
	var ticking sync.WaitGroup
	t.stopTicks = func() { cancel(); ticking.Wait() }
	ticking.Go(func() {
		for platform.Pause(ctx, tick) {
			t.contain(t.tend)
		}
	})
}

// tend brings all that runs for the profile in line with its files and its queues.
func (t *tenant) tend() {
	defer t.saveStatus()
	if t.live == nil && !t.open() {
		return
	}
	cfg, problem := t.live.Config()
	if cfg != t.applied {
		t.apply(cfg)
	}
	t.connect(cfg)
	if t.setProblem(problem) && problem != nil {
		t.log.Error("the settings are wrong, so the last good ones stay in force", "error", problem)
		t.alert(cfg.Say("⚠ Profile %s keeps its last good settings, as the new ones are wrong:", "⚠ 配置 %s 的新设置有误，继续使用上一份有效设置：", t.home.Profile) +
			"\n" + quote.Fence(problem.Error()))
	}
	t.serve()
	queues, err := t.inbox.Queues()
	if !t.note("reading the inbox", err) {
		for _, key := range queues {
			t.wake(key)
		}
	}
	t.dispatch()
	if time.Since(t.sweptAt) > sweepEvery {
		t.sweptAt = time.Now()
		t.live.Sweep()
		t.alertChats() // while they can be read
	}
}

// open tries to take the profile on: at once after an edit, and now and then otherwise.
func (t *tenant) open() bool {
	if t.home.Stamp() == t.triedStamp && time.Since(t.triedAt) < retryOpening {
		return false
	}
	// Only at the start, or two gateways would take the profile from each other for ever.
	replace := t.daemon.Replace && t.triedAt.IsZero()
	t.triedAt, t.triedStamp = time.Now(), t.home.Stamp()
	var live *profile.Live
	err := t.claimProfile(replace)
	if err == nil {
		live, err = profile.OpenLive(t.home, t.env)
	}
	if err == nil {
		p := live.Profile()
		t.db = p.DB
		if t.inbox, t.outbox, err = p.Mail(); err == nil {
			t.note("reading the Python Hermes's chats", adoptChats(p.Config, t.inbox, p.Stores))
		}
		if err = errors.Join(err, p.Close()); err != nil {
			err = errors.Join(err, live.Close())
		}
	}
	if err != nil {
		if t.setProblem(err) {
			t.log.Error("the profile is not served until this is mended", "error", err)
		}
		return false
	}
	t.live, live.Admins, live.Posted = live, t.adminAsker, t.dispatch
	t.mu.Lock()
	defer t.mu.Unlock()
	t.opened, t.problem = true, nil
	return true
}

// setProblem reports whether the problem is news.
func (t *tenant) setProblem(problem error) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	news := fmt.Sprint(problem) != fmt.Sprint(t.problem)
	t.problem = problem
	return news
}

func (t *tenant) apply(cfg *config.Config) {
	t.masker.Store(secret.New(cfg.Secrets()))
	t.mu.Lock()
	if cfg.MaxConcurrentSessions == 0 {
		t.slots = nil
	} else if cfg.MaxConcurrentSessions != cap(t.slots) {
		t.slots = make(chan struct{}, cfg.MaxConcurrentSessions)
	}
	t.mu.Unlock()
	switch platforms := cfg.Platforms.InUse(); {
	case t.applied != nil:
		t.log.Info("the settings were reloaded")
	case len(platforms) == 0 && !cfg.Platforms.APIServer.On():
		t.log.Info("started, with no chat platform; `hermes gateway setup` adds one")
	default:
		t.log.Info("started", "platforms", strings.Join(platforms, ","))
	}
	if t.applied == nil {
		if line := advisory.Reminder(cfg); line != "" {
			t.log.Warn(line)
		}
		t.senders.Go(func() {
			t.withHooks(func(hooks *hook.Set) {
				hooks.Observe(t.life, "gateway:startup", hook.Gateway{Platforms: append([]string{}, cfg.Platforms.InUse()...)})
			})
		})
	}
	t.applied, t.sweptAt = cfg, time.Time{}
}

func (t *tenant) serve() {
	var addresses []string
	var failure error
	for _, service := range t.daemon.Services {
		address, err := service.Serve(t.live)
		if failure = errors.Join(failure, err); address != "" {
			addresses = append(addresses, address)
		}
	}
	address := strings.Join(addresses, ", ")
	t.mu.Lock()
	defer t.mu.Unlock()
	if address != t.listening && address != "" {
		t.log.Info("listening", "address", address)
	}
	if fmt.Sprint(failure) != fmt.Sprint(t.serviceErr) {
		t.note("listening", failure)
	}
	t.listening, t.serviceErr = address, failure
}

// fault is why nothing of the profile is served, or nil if something is or nothing was asked for.
func (t *tenant) fault() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.opened {
		return t.problem
	}
	faults := t.serviceErr
	for name, l := range t.links {
		if l.refusal == nil {
			return nil
		}
		faults = errors.Join(faults, fmt.Errorf("%s: %w", name, l.refusal))
	}
	if t.listening != "" {
		return nil
	}
	return faults
}

// stopTending starts no more turns, and returns how long those that run may take.
func (t *tenant) stopTending() time.Duration {
	t.stopTicks()
	t.mu.Lock()
	t.draining = true
	t.mu.Unlock()
	if t.live == nil {
		return 0
	}
	return t.config().Agent.RestartDrainTimeout.Duration()
}

// drain waits for the running turns. Those that it cuts off go on at the next start.
// Messages are still stored meanwhile, and approvals still get through.
func (t *tenant) drain(patience time.Duration) {
	if t.live != nil && t.live.Turns.Running.Load() > 0 {
		t.log.Info("stopping once the running turns end", "turns", t.live.Turns.Running.Load(), "at_most", patience)
	}
	defer time.AfterFunc(patience, func() { t.endTurns(errStopping) }).Stop()
	t.workers.Wait()
}

func (t *tenant) drop() {
	t.stopTending()
	t.drain(0)
	if t.live != nil {
		for _, service := range t.daemon.Services {
			service.Drop(t.live)
		}
	}
	t.close()
}

func (t *tenant) close() {
	t.hangUp(func(string) bool { return true })
	defer time.AfterFunc(lastSends, t.endLife).Stop()
	t.senders.Wait()
	t.endLife()
	if t.live != nil {
		t.note("closing the profile", t.live.Close())
		t.log.Info("stopped")
	}
	t.releaseTokens(nil)
	t.releaseProfile()
	_ = t.logFiles.Close() // there is nowhere left to say so
}
