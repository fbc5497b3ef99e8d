package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"hermes/internal/host"
	"hermes/internal/host/claim"
	"hermes/internal/host/warden"
)

const (
	upTimeout     = 20 * time.Minute // an image may have to be built
	stopTimeout   = 5 * time.Minute  // or files saved
	giveUpTimeout = 15 * time.Second // for one that may still be building, while somebody waits
	keptSuffix    = "-kept"
)

// check names everything that this host needs and lacks, without reaching its service.
func (h *Host) check() error {
	if missing := h.options.Driver.Missing(); len(missing) > 0 {
		return fmt.Errorf("host %s cannot start, and nothing runs elsewhere instead. It needs %s", h.Name(), strings.Join(missing, "; "))
	}
	return nil
}

// claims has a name from before its sandbox is asked for until that has stopped, so that a crash at
// any moment leaves a trace.
func (h *Host) claims() claim.Dir {
	return claim.Dir(h.options.Home.Path("sandboxes", h.options.Settings.Backend, "claims", claim.Digest(h.options.Driver.Where())[:8]))
}

func (h *Host) identify(ctx context.Context) (Box, error) {
	o := h.options
	root := claim.Dir(o.Home.Path("sandboxes", o.Settings.Backend))
	setup, err := root.Alone(ctx, claim.Setup)
	if err != nil {
		return Box{}, err
	}
	defer setup.Close()
	owner, err := root.Owner()
	box := Box{Disk: "hermes-" + claim.Digest(owner, o.Name)[:12], Keep: o.Settings.ContainerPersistent && o.Task == "", Profile: o.Home.Profile, Task: o.Task}
	box.Name = box.Disk + "-" + claim.Digest(o.Settings.Image(), o.Settings.DockerNetwork, o.Settings.KubernetesVolume, o.Task)[:10]
	if box.Keep {
		box.Name += keptSuffix
	}
	return box, err
}

// bringUp leaves a working sandbox in h.current.
func (h *Host) bringUp(ctx context.Context) (err error) {
	h.disconnect()
	if err := h.check(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, upTimeout)
	defer cancel()
	wasUp := h.claim != nil // then a bad connection must not cost its files
	if h.box, err = h.identify(ctx); err == nil {
		h.options.Note("stopping orphaned sandboxes", h.reap(ctx, h.box.Name))
		err = h.open(ctx)
	}
	if err == nil {
		return nil
	} else if !wasUp {
		h.options.Note("stopping a sandbox that did not start", h.leave(giveUpTimeout))
	}
	return fmt.Errorf("host %s: %w", h.Name(), err)
}

func (h *Host) open(ctx context.Context) error {
	alone, err := h.claims().Alone(ctx, h.box.Name)
	if err != nil {
		return err
	}
	defer alone.Close()
	if h.claim == nil {
		if slices.Contains(h.claims().Names(), h.box.Name) { // its users may have died, and left their processes in it
			h.options.Note("stopping an orphaned sandbox", h.retire(ctx, h.box.Name))
		}
		if h.claim, err = h.claims().Claim(h.box.Name); err != nil {
			return err
		}
	}
	c := &connection{}
	if c.Sandbox, err = h.options.Driver.Up(ctx, h.box); err != nil {
		return err
	}
	c.life, c.end = context.WithCancel(context.Background())
	workspace := `"$HOME/workspace"`
	if c.Workspace != "" {
		workspace = host.Quote(c.Workspace)
	}
	if c.warden, err = warden.Post(ctx, c.exec, `mkdir -p "$HOME" `+workspace+"; pinged() { true >"+leaseFile+"; }; pinged"); err != nil {
		c.end()
		return err
	}
	d := description{c.warden.Facts, cmp.Or(c.Workspace, path.Join(c.warden.Facts.Home, "workspace")), c.warden.Cache, c.Notices}
	d.facts.Hostname, d.facts.Isolated = h.box.Name, c.Isolated // a name that stays keeps the prompt the same
	h.known.Store(&d)
	h.current = c
	h.touch()
	go h.tend(c)
	return nil
}

func (h *Host) disconnect() {
	if c := h.current; c != nil {
		c.warden.Dismiss()
		c.end()
		h.current = nil
	}
}

// leave gives up the claim, and stops the sandbox if that was the last.
func (h *Host) leave(timeout time.Duration) error {
	h.disconnect()
	held := h.claim
	if h.claim = nil; held == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return errors.Join(held.Close(), h.stopUnclaimed(ctx, ctx, held.Name))
}

// reap stops the sandboxes whose users have died, but for the one named.
func (h *Host) reap(ctx context.Context, except string) (err error) {
	atOnce, cancel := context.WithCancel(ctx) // whoever is busy with one is alive
	cancel()
	for _, name := range h.claims().Names() {
		if name == except {
			continue
		} else if failure := h.stopUnclaimed(ctx, atOnce, name); !errors.Is(failure, context.Canceled) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (h *Host) stopUnclaimed(ctx, patience context.Context, name string) error {
	alone, err := h.claims().Alone(patience, name)
	if err != nil {
		return err
	}
	defer alone.Close()
	return errors.Join(h.retire(ctx, name), os.Remove(alone.Path()))
}

func (h *Host) retire(ctx context.Context, name string) error {
	_, err := h.claims().Retire(name, func() error {
		return h.options.Driver.Stop(ctx, Box{Name: name, Keep: strings.HasSuffix(name, keptSuffix)})
	})
	if err != nil {
		return fmt.Errorf("the sandbox %s did not stop, which the next run tries again: %w", name, err)
	}
	return nil
}

// Reap stops the sandboxes that crashed runs left, without starting one.
func (h *Host) Reap(ctx context.Context) error {
	if err := h.check(); err != nil {
		return err
	}
	return h.reap(ctx, "")
}
