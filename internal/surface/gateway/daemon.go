// Package gateway is the daemon: it serves profiles to their chat platforms, and hosts the other
// services that run beside them. docs/gateway.md says what it promises.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/surface/gateway/platform"
)

// tick is how soon an idle gateway sees an edit, or a letter from another process.
const tick = time.Second

// ErrRestart is why Run returns when the gateway is to be started again.
var ErrRestart = errors.New("restart")

// Service is another way in to the profiles, such as the API.
type Service interface {
	// Serve starts, moves or stops what it runs for a profile, as the settings say. It is called
	// at each tick. The address is blank while it is off.
	Serve(live *profile.Live) (address string, err error)
	// Drop stops serving a profile, and returns when its turns have ended.
	Drop(live *profile.Live)
	// Shutdown takes no more requests, and cancels those that outlast ctx.
	Shutdown(ctx context.Context)
}

// Daemon is one gateway process.
type Daemon struct {
	// Homes lists the profiles to serve. It is asked again at each tick.
	Homes func() ([]config.Home, error)
	// Env is the process's environment. Its keys and settings are for the profile in the folder Owner alone.
	Env   config.Env
	Owner string
	// Replace stops a gateway that serves one of the profiles, and waits out faults instead of exiting.
	Replace  bool
	Adapters map[string]platform.New
	Services []Service
	Echo     io.Writer // gets the lines of each gateway.log

	stop     context.CancelCauseFunc
	suspects chan struct{} // filled by a turn that may have crashed the process before
	echoing  sync.Mutex

	mu      sync.Mutex
	tenants map[string]*tenant
}

// Run serves until ctx ends, lets the running turns finish, and returns the cause.
func (d *Daemon) Run(ctx context.Context) error {
	ctx, d.stop = context.WithCancelCause(ctx)
	d.tenants, d.suspects = map[string]*tenant{}, make(chan struct{}, 1)
	homes, err := d.Homes()
	if err != nil {
		return err
	}
	d.admit(homes)
	if err := d.uselessness(); err != nil && !d.Replace {
		d.stop(err)
	}
	var memory tidier
	for ticks := time.Tick(tick); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticks:
			if homes, err := d.Homes(); err == nil { // those that are served stay so meanwhile
				d.admit(homes)
			}
			memory.tick()
		}
	}
	d.shutdown()
	return context.Cause(ctx)
}

func (d *Daemon) all() []*tenant {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.tenants))
}

// admit starts the profiles that are new, in order, and stops those that are gone.
func (d *Daemon) admit(homes []config.Home) {
	served := map[config.Home]bool{}
	for _, t := range d.all() {
		if served[t.home] = true; !slices.Contains(homes, t.home) {
			d.mu.Lock()
			delete(d.tenants, t.home.Profile)
			d.mu.Unlock()
			t.drop()
		}
	}
	var names []string
	for _, home := range homes {
		names = append(names, home.Profile)
	}
	for _, home := range homes {
		if !served[home] {
			t := d.newTenant(home, names)
			d.mu.Lock()
			d.tenants[home.Profile] = t
			d.mu.Unlock()
			t.start()
		}
	}
}

// uselessness returns what is wrong if faults have left nothing at all to serve.
func (d *Daemon) uselessness() error {
	var faults []error
	for _, t := range d.all() {
		fault := t.fault()
		if fault == nil {
			return nil
		}
		faults = append(faults, fmt.Errorf("profile %s: %w", t.home.Profile, fault))
	}
	return errors.Join(faults...)
}

func (d *Daemon) shutdown() {
	var longest time.Duration
	var all sync.WaitGroup
	tenants := d.all()
	for _, t := range tenants {
		patience := t.stopTending()
		longest = max(longest, patience)
		all.Go(func() { t.drain(patience) })
	}
	ctx, cancel := context.WithTimeout(context.Background(), longest)
	defer cancel()
	for _, service := range d.Services {
		all.Go(func() { service.Shutdown(ctx) })
	}
	all.Wait()
	for _, t := range tenants {
		all.Go(t.close)
	}
	all.Wait()
}

// Metrics returns the figures of a profile's platforms and queues.
func (d *Daemon) Metrics(name string) []profile.Metric {
	d.mu.Lock()
	t := d.tenants[name]
	d.mu.Unlock()
	if t == nil {
		return nil
	}
	return metricsOf(t.status())
}
