//go:build modal

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	sdk "github.com/modal-labs/modal-client/go"

	"hermes/internal/atomicfile"
	"hermes/internal/host/cloud/modal"
)

const (
	appName         = "hermes-agent"
	snapshotTimeout = 4 * time.Minute
	// Modal bills what is reserved or what is used, whichever is more, so little is reserved.
	reservedCPU    = 0.125
	reservedMemory = 128
)

// record is where a kept sandbox's files are.
type record struct {
	Image   string // as they were at the last stop
	Unsaved string // a sandbox that has run since
}

func load(request modal.Request) (r record, _ error) {
	text, err := os.ReadFile(request.Record)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err != nil {
		return r, fmt.Errorf("%s cannot be read; remove it to start without the saved files: %w", request.Record, err)
	}
	return r, nil
}

func (r record) save(request modal.Request) error {
	text, _ := json.Marshal(r) // only texts
	return atomicfile.Write(request.Record, text, 0o600)
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// find returns nil if the sandbox is not running.
func find(ctx context.Context, client *sdk.Client, name string) (*sdk.Sandbox, error) {
	sandbox, err := client.Sandboxes.FromName(ctx, appName, name, nil)
	if is[sdk.NotFoundError](err) {
		return nil, nil
	}
	return sandbox, err
}

func up(ctx context.Context, client *sdk.Client, request modal.Request) (answer modal.Answer, _ error) {
	app, err := client.Apps.FromName(ctx, appName, &sdk.AppFromNameParams{CreateIfMissing: true})
	if err != nil {
		return answer, err
	}
	if running, err := find(ctx, client, request.Name); err != nil {
		return answer, err
	} else if running != nil {
		return modal.Answer{ID: running.SandboxID}, nil
	}
	saved, err := load(request)
	if err == nil && saved.Unsaved != "" {
		answer.Notices, err = saved.rescue(ctx, client)
	}
	if err != nil {
		return answer, err
	}
	image := client.Images.FromRegistry(request.Image, nil)
	if saved.Image != "" {
		if image, err = client.Images.FromID(ctx, saved.Image, nil); err != nil {
			return answer, fmt.Errorf("the saved files cannot be had; remove %s to start without them: %w", request.Record, err)
		}
	}
	params := &sdk.SandboxCreateParams{
		Name: request.Name, Tags: request.Labels(), Command: request.Command, Timeout: request.Timeout, BlockNetwork: request.Offline,
		CPU: min(reservedCPU, request.CPU), CPULimit: request.CPU, MemoryMiB: min(reservedMemory, request.Memory), MemoryLimitMiB: request.Memory,
	}
	if request.Keep {
		params.ExperimentalOptions = map[string]any{"enable_exit_snapshot": true}
	}
	sandbox, err := client.Sandboxes.Create(ctx, app, image, params)
	if err != nil {
		return answer, fmt.Errorf("the sandbox cannot be made; check modal_image, container_cpu and container_memory: %w", err)
	}
	if answer.ID = sandbox.SandboxID; request.Keep {
		err = record{saved.Image, answer.ID}.save(request)
	}
	return answer, err
}

// rescue takes the files of a sandbox that ended by itself, as after a crash of Hermes.
func (r *record) rescue(ctx context.Context, client *sdk.Client) (notices []string, _ error) {
	sandbox, err := client.Sandboxes.FromID(ctx, r.Unsaved, nil)
	if err != nil {
		return nil, err
	}
	image, err := sandbox.ExperimentalGetExitSnapshot(ctx, nil)
	if is[sdk.SnapshotCreationError](err) || is[sdk.NotFoundError](err) || is[sdk.InvalidError](err) {
		return []string{"the last Modal sandbox ended unsaved, so its files are as they were when it started: " + err.Error()}, nil
	} else if err == nil {
		r.Image = image.ImageID
	}
	return nil, err
}

func stop(ctx context.Context, client *sdk.Client, request modal.Request) error {
	sandbox, err := find(ctx, client, request.Name)
	if sandbox == nil {
		return err
	}
	if request.Keep {
		var image *sdk.Image
		if image, err = sandbox.SnapshotFilesystem(ctx, &sdk.SandboxSnapshotFilesystemParams{Timeout: snapshotTimeout, TTL: sdk.NoExpiryTTL}); err == nil {
			err = record{Image: image.ImageID}.save(request)
		}
	}
	_, stopErr := sandbox.Terminate(ctx, &sdk.SandboxTerminateParams{Wait: true}) // even unsaved: rescue is left
	return errors.Join(err, stopErr)
}
