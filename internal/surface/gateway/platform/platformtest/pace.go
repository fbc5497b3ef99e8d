package platformtest

import (
	"sync"
	"time"
)

// Pace is a service's limit on posts in each chat, and Service's Throttle. Its zero value has no limit.
type Pace struct {
	mu    sync.Mutex
	every time.Duration
	burst int
	full  map[string]time.Time // when a chat has its whole burst again

	after int
	wait  time.Duration
	until time.Time
}

// SetRate allows each chat a burst of posts, and then one in every so long. Zero lifts the limit.
func (p *Pace) SetRate(burst int, every time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.burst, p.every, p.full = burst, every, map[string]time.Time{}
}

// Throttle is that of Service.
func (p *Pace) Throttle(after int, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.after, p.wait = after, wait
}

// Wait admits a post, or returns the whole seconds until it may come again.
func (p *Pace) Wait(chat string) (seconds int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if p.wait > 0 && p.after == 0 {
		p.until, p.wait = now.Add(p.wait), 0
	}
	owed := max(0, p.full[chat].Sub(now)) + p.every
	if wait := max(p.until.Sub(now), owed-time.Duration(p.burst)*p.every); wait > 0 {
		return int((wait + time.Second - 1) / time.Second)
	}
	if p.after = max(0, p.after-1); p.every > 0 {
		p.full[chat] = now.Add(owed)
	}
	return 0
}
