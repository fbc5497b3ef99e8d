package cloud

import (
	"context"
	"fmt"
	"time"

	"hermes/internal/config"
	"hermes/internal/host"
)

// Driver is what is particular to one kind of sandbox. No two calls of Up or Stop for one Box overlap.
type Driver interface {
	// Missing names each program and credential that the driver needs and lacks.
	Missing() []string
	// Where tells apart the accounts, clusters or machines that sandboxes may be in.
	Where() string
	// Up finds, resumes or makes a sandbox.
	Up(ctx context.Context, box Box) (Sandbox, error)
	// Stop ends a sandbox in whatever state it is, even none. Its files stay if box.Keep is set.
	Stop(ctx context.Context, box Box) error
}

// Box identifies a sandbox.
type Box struct {
	Name    string // changes with the image, the network setting and Keep
	Disk    string // names storage that outlasts those changes
	Keep    bool
	Profile string
	Task    string // blank for the profile's shared sandbox
}

// Labels mark a sandbox as ours, for people who look at the service.
func (b Box) Labels() map[string]string {
	labels := map[string]string{"hermes-agent": "1", "hermes-profile": b.Profile, "hermes-task-id": "default"}
	if b.Task != "" {
		labels["hermes-task-id"] = b.Task
	}
	return labels
}

// Sandbox is one that is running.
type Sandbox struct {
	// Exec runs shell text as the leader of a new session, by way of Client.Exec or Relay.
	Exec func(ctx context.Context, script string) (host.Process, error)
	// Renew, if set, tells the service that the sandbox is wanted for another Lease.
	Renew     func(ctx context.Context) error
	Workspace string // blank for a folder of that name in the home
	Isolated  bool
	Notices   []string
}

// NoQuota is the notice of a driver that cannot limit the disk, if a limit was chosen.
func NoQuota(settings config.Host) []string {
	if settings.ContainerDisk == 0 || settings.ContainerDisk == config.Defaults().Terminal.ContainerDisk {
		return nil
	}
	return []string{"container_disk is not enforced: " + settings.Backend + " has no disk quota (0 asks for none)"}
}

// Lease is how long a sandbox runs on after the last sign of Hermes.
const Lease = 10 * time.Minute

const leaseFile = `"${TMPDIR:-/tmp}/.hermes-lease"`

// LeaseCommand is the first process for a sandbox that lives as long as that does. It collects
// orphaned processes, and ends once no warden has been pinged for a Lease.
func LeaseCommand() []string {
	return []string{"/bin/sh", "-c", fmt.Sprintf(`trap exit TERM; missed=0; while [ $missed -lt 10 ]; do sleep %d & wait $!; `+
		`if rm %s 2>/dev/null; then missed=0; else missed=$((missed + 1)); fi; done`, int(Lease.Seconds())/10, leaseFile)}
}

// Poll asks until the answer is yes or an error, less and less often.
func Poll(ctx context.Context, ready func() (bool, error)) error {
	for delay := 50 * time.Millisecond; ; delay = min(delay*3/2, 2*time.Second) {
		if done, err := ready(); done || err != nil {
			return err
		}
		if err := pause(ctx, delay); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, delay time.Duration) error {
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
