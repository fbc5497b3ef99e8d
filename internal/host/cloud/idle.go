package cloud

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"hermes/internal/host"
)

// process tells its host when it is used.
type process struct {
	host.Process
	host    *Host
	idle    func() bool
	started atomic.Bool
}

func (p *process) Stdin() io.WriteCloser { return input{p.Process.Stdin(), p.host} }

func (p *process) finish() {
	p.host.touch()
	p.host.working.Delete(p)
}

type input struct {
	io.WriteCloser
	host *Host
}

func (i input) Write(data []byte) (int, error) {
	i.host.touch()
	return i.WriteCloser.Write(data)
}

func (h *Host) touch() { h.lastUse.Store(new(time.Now())) }

// unused is for how long nothing has been asked of the sandbox, nor has run in it.
func (h *Host) unused() time.Duration {
	for key := range h.working.Range {
		if p := key.(*process); !p.started.Load() || p.idle == nil || !p.idle() {
			return 0
		}
	}
	return time.Since(*h.lastUse.Load())
}

// tend renews the sandbox's lease while it is in use, and then gives it up.
func (h *Host) tend(c *connection) {
	lifetime := h.options.Settings.Lifetime.Duration()
	var idleCheck <-chan time.Time
	if lifetime > 0 && h.options.Task == "" {
		idleCheck = time.After(lifetime)
	}
	for renewal := time.Tick(Lease / 10); ; {
		select {
		case <-c.life.Done():
			return
		case <-renewal:
			if _ = c.warden.Ping(); c.Renew != nil { // the next Start replaces a warden that is gone
				ctx, cancel := context.WithTimeout(c.life, Lease/20)
				h.options.Note("renewing a sandbox", c.Renew(ctx))
				cancel()
			}
		case <-idleCheck:
			h.turn <- struct{}{}
			left := lifetime - h.unused()
			if left <= 0 && h.current == c {
				h.options.Note("stopping an idle sandbox", h.leave(stopTimeout))
			}
			<-h.turn
			idleCheck = time.After(left)
		}
	}
}
