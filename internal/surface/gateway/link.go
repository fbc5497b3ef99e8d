package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/presence"
	"hermes/internal/surface/gateway/platform"
)

const (
	connected = "connected"

	longestReconnect = time.Minute
	// So many conflicts within conflictWindow are no accident, though good polls come between them.
	conflictAlarm  = 5
	conflictWindow = time.Hour
)

// link is a profile's connection to one platform, and its adapter's platform.Sink.
type link struct {
	tenant  *tenant
	name    string
	bot     string // tells its message ids and bookmarks from those of a bot that the profile had before
	made    string // the settings that it was made from
	adapter platform.Adapter
	refusal error // why there is no adapter
	hangUp  func()
	*health
}

// health outlives a link that new settings replace.
type health struct {
	mu             sync.Mutex
	contact        time.Time
	trouble        error // nil after a contact
	conflicts      []time.Time
	alarmed        time.Time
	received, sent int
}

// connect gives each platform that is in use a link made from the current settings.
func (t *tenant) connect(cfg *config.Config) {
	t.mu.Lock()
	old := make(map[string]*link, len(t.links))
	settled := t.linked == cfg
	for name, l := range t.links {
		old[name], settled = l, settled && l.refusal == nil
	}
	t.linked = cfg
	t.mu.Unlock()
	if settled {
		return
	}
	inUse, made := cfg.Platforms.InUse(), fmt.Sprint(cfg.Platforms, cfg.Dotenv)
	t.hangUp(func(name string) bool { return !slices.Contains(inUse, name) || old[name].made != made })
	var tokens []string
	links := map[string]*link{}
	for _, name := range inUse {
		tokens = append(tokens, t.tokenLocks(cfg, name)...)
		was := old[name]
		if links[name] = was; was != nil && was.made == made && was.refusal == nil {
			continue
		}
		l := &link{tenant: t, name: name, bot: bots(cfg, name)[0], made: made, health: &health{}}
		if links[name] = l; was != nil {
			l.health = was.health
		}
		if l.refusal = t.claimTokens(t.tokenLocks(cfg, name)); l.refusal == nil {
			l.adapter, l.refusal = t.daemon.Adapters[name](platform.Options{Config: cfg, Commands: t.menu()})
		}
		if l.refusal != nil && (was == nil || fmt.Sprint(was.refusal) != l.refusal.Error()) {
			t.log.Error(name+" is refused", "error", l.refusal)
		}
	}
	t.releaseTokens(tokens)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.links = links
	for name, l := range links {
		if l != old[name] && l.refusal == nil {
			l.start()
		}
	}
}

// hangUp stops receiving on some platforms. Their adapters can still send.
func (t *tenant) hangUp(wanted func(name string) bool) {
	var all sync.WaitGroup
	t.mu.Lock()
	for name, l := range t.links {
		if l.hangUp != nil && wanted(name) {
			all.Go(l.hangUp)
		}
	}
	t.mu.Unlock()
	all.Wait()
}

// link returns the one for a platform, or nil if that is not served now.
func (t *tenant) link(name string) *link {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.links[name]; l != nil && l.refusal == nil {
		return l
	}
	return nil
}

func (l *link) start() {
	ctx, cancel := context.WithCancel(l.tenant.life)
	var running sync.WaitGroup
	l.hangUp = func() { cancel(); running.Wait() }
	running.Go(func() {
		for wait := time.Second / 2; ; {
			began, err := time.Now(), errors.New("its adapter crashed")
			if l.tenant.contain(func() { err = l.adapter.Run(ctx, l) }); ctx.Err() != nil {
				return
			}
			if err != nil {
				l.Trouble(err)
			}
			if wait = min(2*wait, longestReconnect); l.status().Contact.After(began) {
				wait = time.Second
			}
			limit, _ := errors.AsType[platform.RateLimit](err)
			if !platform.Pause(ctx, max(wait, limit.Wait)) {
				return
			}
		}
	})
}

// Contact implements platform.Sink.
func (l *link) Contact() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.contact.IsZero() || l.trouble != nil {
		l.tenant.log.Info(l.name + " is connected")
	}
	l.contact, l.trouble = time.Now(), nil
}

// Trouble implements platform.Sink.
func (l *link) Trouble(err error) {
	l.mu.Lock()
	news := l.trouble == nil || l.trouble.Error() != err.Error()
	l.trouble = err
	if errors.Is(err, platform.ErrConflict) {
		l.conflicts = append(l.recentConflicts(), time.Now())
	}
	alarm := len(l.recentConflicts()) >= conflictAlarm && time.Since(l.alarmed) > 24*time.Hour
	if alarm {
		l.alarmed = time.Now()
	}
	l.mu.Unlock()
	if news {
		l.tenant.log.Warn(l.name+" is failing", "error", err)
	}
	if alarm {
		l.tenant.alert(l.tenant.config().Say("⚠ Another program is using the %s bot of profile %s, and takes some of its messages. Stop it, or give it another bot.",
			"⚠ 另一个程序正在使用 %s 机器人（配置 %s），并会抢走部分消息。请停止它，或为它换一个机器人。", l.name, l.tenant.home.Profile))
	}
}

func (h *health) recentConflicts() []time.Time {
	h.conflicts = slices.DeleteFunc(h.conflicts, func(at time.Time) bool { return time.Since(at) > conflictWindow })
	return h.conflicts
}

func (h *health) count(counter *int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*counter++
}

func (l *link) status() presence.PlatformStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := presence.PlatformStatus{State: connected, Contact: l.contact.Truncate(time.Millisecond), Conflicts: len(l.recentConflicts()), Received: l.received, Sent: l.sent}
	switch {
	case l.refusal != nil:
		s.State, s.Error = "refused", l.tenant.describe(l.refusal)
	case l.trouble != nil:
		s.State, s.Error = "failing", l.tenant.describe(l.trouble)
	case l.contact.IsZero():
		s.State = "connecting"
	}
	return s
}

// Bookmark implements platform.Sink.
func (l *link) Bookmark(name string) string {
	value, err := l.tenant.inbox.Bookmark(l.bot + " " + name)
	l.tenant.note("reading a bookmark", err)
	return value
}

// SetBookmark implements platform.Sink.
func (l *link) SetBookmark(name, value string) error {
	return l.tenant.inbox.SetBookmark(l.bot+" "+name, value)
}
