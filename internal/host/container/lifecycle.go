package container

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermes/internal/host"
	"hermes/internal/host/claim"
	"hermes/internal/host/warden"
)

const (
	ownerLabel    = "hermes-home"
	engineTimeout = time.Minute // for anything but a pull
)

func (h *Host) stateDir() string { return h.options.Home.Path("sandboxes", "docker") }

func (h *Host) claims() claim.Dir { return claim.Dir(h.stateDir()) }

// bringUp finds, starts or makes the container, and checks what the engine made of it.
func (h *Host) bringUp(ctx context.Context) (*connection, error) {
	from, err := h.engine.image(ctx, h.options.Settings.DockerImage)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*engineTimeout)
	defer cancel()
	setup, err := h.claims().Alone(ctx, claim.Setup)
	if err != nil {
		return nil, err
	}
	defer setup.Close()
	owner, err := h.claims().Owner()
	if err != nil {
		return nil, err
	}
	s, err := h.spec(owner, from)
	if err != nil {
		return nil, err
	}
	if h.claim != nil {
		h.claim.Close()
	}
	exists, err := h.reap(ctx, owner, s.name)
	if err != nil {
		return nil, err
	}
	if h.claim, err = h.claims().Claim(s.name); err != nil {
		return nil, err
	}
	if !exists {
		if err := h.create(ctx, s); err != nil {
			return nil, err
		}
	}
	r, err := inspect[report](ctx, h.engine, "container", s.name)
	if err != nil {
		return nil, err
	}
	c := &connection{mounts: r.Mounts, noProgram: s.noProgram}
	if c.notices, err = h.checkLimits(r); err != nil {
		return nil, err
	}
	if r.State.Paused {
		_, err = h.engine.run(ctx, "unpause", r.ID)
	} else if !r.State.Running {
		_, err = h.engine.run(ctx, "start", r.ID)
	}
	if err != nil {
		return nil, fmt.Errorf("the container does not start; its image needs /bin/sh and sleep: %w", err)
	}
	exec := func(ctx context.Context, command host.Command) (host.Process, error) {
		return h.exec(ctx, r.ID, command)
	}
	if c.warden, err = warden.Post(ctx, exec, ""); err != nil {
		return nil, err
	}
	c.facts = c.warden.Facts
	c.facts.OS, c.facts.Arch = from.OS, from.Architecture
	c.facts.Isolated = r.isolated(s.sandboxDir, h.options.Program) && !h.forwardsEngine()
	return c, nil
}

func (h *Host) create(ctx context.Context, s spec) error {
	create := []string{"create", "--name", s.name}
	_, err := h.engine.run(ctx, slices.Concat(create, s.quota, s.args)...)
	if s.quota != nil && says(err, "storage-opt", "storage opt", "storageopt", "quota") {
		_, err = h.engine.run(ctx, slices.Concat(create, s.args)...) // checkLimits reports it
	}
	switch {
	case says(err, "source path does not exist", "statfs "):
		return fmt.Errorf("a folder or file to mount is missing; create it, or change agent.workdir or docker_volumes. "+
			"If Hermes runs in a container, the path must also exist on the engine's own machine: %w", err)
	case err != nil:
		return fmt.Errorf("the container cannot be made; check the container_* and docker_* settings: %w", err)
	}
	return nil
}

// reap removes this home's containers that are of no more use, and tells whether wanted is left.
func (h *Host) reap(ctx context.Context, owner, wanted string) (exists bool, _ error) {
	names, err := h.engine.run(ctx, "ps", "--all", "--filter", "label="+ownerLabel+"="+owner, "--format", "{{.Names}}")
	if err != nil {
		return false, err
	}
	for name := range strings.FieldsSeq(names) {
		of := func(hostName string) bool { return strings.HasPrefix(name, namePrefix(hostName)) }
		var spent bool
		switch {
		case name == wanted:
			spent = h.throwAway() // if it is unclaimed, its users died
		case of(h.options.Name):
			spent = true // its settings are out of date
		default:
			spent = h.options.Settings.DockerOrphanReaper && strings.HasPrefix(name, "hermes-") && !slices.ContainsFunc(h.options.Siblings, of)
		}
		var removed bool
		if spent {
			if removed, err = h.removeUnclaimed(ctx, name); err != nil && name == wanted { // the others can wait
				return false, err
			}
		}
		exists = exists || name == wanted && !removed
	}
	return exists, nil
}

func (h *Host) removeUnclaimed(ctx context.Context, name string) (removed bool, _ error) {
	return h.claims().Retire(name, func() error {
		if _, err := h.engine.run(ctx, "rm", "--force", "--volumes", name); !says(err, "no such container") {
			return err
		}
		return nil
	})
}

// leave gives up the claim.
func (h *Host) leave() error {
	held := h.claim
	if h.claim = nil; held == nil {
		return nil
	}
	if err := held.Close(); err != nil || !h.throwAway() {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), engineTimeout)
	defer cancel()
	setup, err := h.claims().Alone(ctx, claim.Setup)
	if err != nil {
		return err
	}
	defer setup.Close()
	_, err = h.removeUnclaimed(ctx, held.Name)
	return err
}
