// Package webhook takes signed events from other services, and has each start a turn or post a message.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"hermes/internal/job/desks"
	"hermes/internal/profile"
	"hermes/internal/store/inbox"
	"hermes/internal/store/outbox"
	"hermes/internal/store/pause"
	"hermes/internal/store/webhooks"
)

const (
	surface = "webhook"
	// kept is how long a delivery's record and session stay.
	kept = 30 * 24 * time.Hour
)

var errStopping = errors.New("the gateway is stopping")

// Service listens for the gateway's profiles. Its zero value is ready.
type Service struct{ desks.Set }

// desk is the listener and the workers of one profile. Only the gateway that holds the profile has one.
type desk struct {
	live   *profile.Live
	queue  webhooks.Queue
	inbox  *inbox.Inbox
	outbox *outbox.Outbox
	ctx    context.Context
	cancel context.CancelCauseFunc
	work   sync.WaitGroup

	mu       sync.Mutex
	address  string
	socket   net.Listener
	server   *http.Server
	running  map[bool]map[int64]bool // by whether they are direct
	idle     bool                    // nothing waits
	stopped  bool
	prunedAt time.Time
}

// Serve implements gateway.Service.
func (s *Service) Serve(live *profile.Live) (address string, _ error) {
	cfg, _ := live.Config()
	if cfg.Platforms.Webhook.Enabled {
		address = webhooks.Book{Config: cfg}.Address()
	}
	known, ok := s.ByProfile.Load(live)
	if !ok && address == "" {
		return "", nil
	} else if !ok {
		d, err := openDesk(live)
		if err != nil {
			return "", fmt.Errorf("webhooks: %w", err)
		}
		s.ByProfile.Store(live, d)
		known = d
	}
	d := known.(*desk)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopped {
		return "", nil
	}
	err := d.listen(address)
	if !d.idle {
		d.dispatch()
	}
	if time.Since(d.prunedAt) > 24*time.Hour {
		d.prunedAt = time.Now()
		d.spawn(func(p *profile.Profile) {
			p.Note("clearing old deliveries", d.queue.Prune(time.Now().Add(-kept), p.Sessions.Delete))
		})
	}
	return d.address, err
}

func openDesk(live *profile.Live) (*desk, error) {
	p := live.Profile()
	defer p.Close()
	queue, queueErr := webhooks.OpenQueue(p.DB)
	in, out, mailErr := p.Mail()
	d := &desk{live: live, queue: queue, inbox: in, outbox: out, running: map[bool]map[int64]bool{true: {}, false: {}}}
	d.ctx, d.cancel = context.WithCancelCause(context.Background())
	return d, errors.Join(queueErr, mailErr)
}

// listen moves to an address, or to none. Requests that have begun go on.
func (d *desk) listen(address string) (err error) {
	if address == d.address {
		return nil
	}
	if old := d.server; old != nil {
		_ = d.socket.Close()                                   // now, since the new address may overlap the old
		go func() { _ = old.Shutdown(context.Background()) }() // it can only say that the socket is closed
	}
	if d.address, d.server = "", nil; address == "" {
		return nil
	}
	if d.socket, err = net.Listen("tcp", address); err != nil {
		return fmt.Errorf("webhooks cannot start: %w; change WEBHOOK_HOST or WEBHOOK_PORT. Each profile needs a port of its own", err)
	}
	server, socket := &http.Server{
		Handler: d.handler(), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, MaxHeaderBytes: 64 << 10, ErrorLog: log.New(logWriter{d.live}, "", 0),
	}, d.socket
	d.address, d.server = address, server
	go func() { _ = server.Serve(socket) }() // ends when the socket is closed
	return nil
}

// logWriter takes the complaints of net/http, such as a panic, to the profile's log.
type logWriter struct{ live *profile.Live }

func (w logWriter) Write(line []byte) (int, error) {
	p := w.live.Profile()
	p.Log.Error("webhook server", "logger", surface, "error", string(line))
	return len(line), p.Close()
}

// enter counts a request as work, unless the desk has stopped.
func (d *desk) enter() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.stopped {
		d.work.Add(1)
	}
	return !d.stopped
}

func (d *desk) spawn(work func(*profile.Profile)) {
	d.work.Go(func() {
		p := d.live.Profile()
		defer p.Close()
		work(p)
	})
}

func (d *desk) wake() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dispatch()
}

// dispatch starts the oldest deliveries that there is room for. Plain messages go one at a time, so that they
// keep their order, and wait for no turn.
func (d *desk) dispatch() {
	cfg, _ := d.live.Config()
	if d.idle = false; d.stopped || !cfg.Platforms.Webhook.Enabled || pause.Check(d.live.Home) != nil {
		return
	}
	d.idle = true
	for direct, room := range map[bool]int{true: 1, false: cfg.Platforms.Webhook.MaxParallel} {
		running := d.running[direct]
		open, err := d.queue.Open(direct, room)
		d.idle = d.idle && err == nil
		for _, delivery := range open {
			if running[delivery.ID] || len(running) >= room {
				continue
			}
			running[delivery.ID] = true
			d.spawn(func(p *profile.Profile) {
				err := d.handle(p, delivery)
				p.Note("recording a delivery", err)
				d.mu.Lock()
				defer d.mu.Unlock()
				if delete(running, delivery.ID); err == nil {
					d.dispatch()
				} else { // at the next tick, and not at once
					d.idle = false
				}
			})
		}
	}
}

// Stop takes nothing more, and cuts off the turns that outlast ctx. They go on at the next start.
func (d *desk) Stop(ctx context.Context) {
	d.mu.Lock()
	d.stopped = true
	server := d.server
	_ = d.listen("") // closing does not fail
	d.mu.Unlock()
	defer d.cancel(nil)
	defer context.AfterFunc(ctx, func() {
		if d.cancel(errStopping); server != nil {
			_ = server.Close() // for a sender that is slow to send
		}
	})()
	d.work.Wait()
}

var _ desks.Desk = (*desk)(nil)
