// Package daytona runs a sandbox at Daytona, through its REST API.
package daytona

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"strings"

	"hermes/internal/config"
	"hermes/internal/host/cloud"
)

const (
	keyVariable = "DAYTONA_API_KEY"
	maxDisk     = 10 // GB
)

// Driver implements cloud.Driver.
type Driver struct {
	api      cloud.API
	settings config.Host
	variable func(string) string
}

// New returns a driver that reads its key and address through variable.
func New(settings config.Host, variable func(string) string, client *http.Client) *Driver {
	address := cmp.Or(variable("DAYTONA_API_URL"), "https://app.daytona.io/api")
	return &Driver{cloud.API{URL: address, Token: variable(keyVariable), Variable: keyVariable, HTTP: client}, settings, variable}
}

// Missing implements cloud.Driver.
func (d *Driver) Missing() []string { return cloud.Unset(d.variable, keyVariable) }

// Where implements cloud.Driver.
func (d *Driver) Where() string { return d.api.URL }

// resources are in cores and GB. Zero leaves one as it is.
type resources struct {
	CPU    int `json:"cpu,omitempty"`
	Memory int `json:"memory,omitempty"`
	Disk   int `json:"disk,omitempty"`
}

func (d *Driver) resources() resources {
	gigabytes := func(size config.Megabytes) int { return (int(size) + 1023) / 1024 }
	return resources{int(math.Ceil(d.settings.ContainerCPU)), gigabytes(d.settings.ContainerMemory), min(gigabytes(d.settings.ContainerDisk), maxDisk)}
}

type creation struct {
	resources
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels"`
	Target    string            `json:"target,omitempty"`
	BuildInfo struct {
		Dockerfile string `json:"dockerfileContent"`
	} `json:"buildInfo"`
	NetworkBlockAll bool `json:"networkBlockAll"`
	AutoStop        int  `json:"autoStopInterval"`   // in minutes
	AutoDelete      int  `json:"autoDeleteInterval"` // after a stop; -1 for never
}

type sandbox struct {
	resources
	ID, State, ErrorReason, ToolboxProxyURL string
	NetworkBlockAll                         bool
}

func (s sandbox) gone() bool   { return s.State == "destroyed" }
func (s sandbox) failed() bool { return s.State == "error" || s.State == "build_failed" }
func (s sandbox) resting() bool {
	return s.State == "stopped" || s.State == "archived" || s.State == "paused"
}

// settle waits for a sandbox to be in a state that does not pass by itself.
func (d *Driver) settle(ctx context.Context, name string) (s sandbox, _ error) {
	err := cloud.Poll(ctx, func() (bool, error) {
		s = sandbox{State: "destroyed"}
		err := d.api.Call(ctx, http.MethodGet, "/sandbox/"+name, nil, &s)
		if cloud.Status(err) == http.StatusNotFound {
			err = nil
		}
		return s.State == "started" || s.resting() || s.failed() || s.gone(), err
	})
	return s, err
}

// Up implements cloud.Driver.
func (d *Driver) Up(ctx context.Context, box cloud.Box) (none cloud.Sandbox, _ error) {
	s, err := d.settle(ctx, box.Name)
	resumed := s.resting()
	switch {
	case err != nil:
	case s.gone():
		err = d.create(ctx, box)
	case resumed:
		err = d.resume(ctx, s)
	}
	if err == nil && s.State != "started" {
		err = cloud.Poll(ctx, func() (_ bool, err error) {
			s, err = d.settle(ctx, box.Name)
			return !s.resting(), err // the state lags behind a request to start
		})
	}
	switch {
	case err != nil:
		return none, err
	case s.State != "started":
		return none, fmt.Errorf("the sandbox %s is in the state %s; check daytona_image, or look at it in Daytona: %s", box.Name, s.State, s.ErrorReason)
	case d.settings.Offline() && !s.NetworkBlockAll:
		return none, fmt.Errorf("docker_network is off, but Daytona gave the sandbox %s a network, so nothing runs", box.Name)
	}
	tools := toolbox{d.api}
	tools.URL = strings.TrimSuffix(s.ToolboxProxyURL, "/") + "/" + s.ID
	if resumed {
		tools.dropOldLogs(ctx)
	}
	return cloud.Sandbox{
		Exec: cloud.Relay(tools.open), Isolated: true,
		Renew: func(ctx context.Context) error {
			return d.api.Call(ctx, http.MethodPost, "/sandbox/"+s.ID+"/last-activity", nil, nil)
		},
	}, nil
}

func (d *Driver) create(ctx context.Context, box cloud.Box) error {
	request := creation{
		resources: d.resources(), Name: box.Name, Labels: box.Labels(), Target: d.variable("DAYTONA_TARGET"),
		NetworkBlockAll: d.settings.Offline(), AutoStop: int(cloud.Lease.Minutes()),
	}
	if request.BuildInfo.Dockerfile = "FROM " + d.settings.Image() + "\n"; box.Keep {
		request.AutoDelete = -1
	}
	// A name is unique, so a conflict means that an earlier attempt got through.
	if err := d.api.Call(ctx, http.MethodPost, "/sandbox", request, nil); err != nil && cloud.Status(err) != http.StatusConflict {
		return fmt.Errorf("the sandbox cannot be made: %w", err)
	}
	return nil
}

func (d *Driver) resume(ctx context.Context, s sandbox) error {
	want := d.resources()
	want = resources{cmp.Or(want.CPU, s.CPU), cmp.Or(want.Memory, s.Memory), max(want.Disk, s.Disk)} // a disk only grows
	if want != s.resources && s.State == "stopped" {
		err := d.api.Call(ctx, http.MethodPost, "/sandbox/"+s.ID+"/resize", want, nil)
		if err == nil {
			_, err = d.settle(ctx, s.ID)
		}
		if err != nil {
			return fmt.Errorf("the sandbox cannot be given the new container_cpu, container_memory or container_disk: %w", err)
		}
	}
	return d.api.Call(ctx, http.MethodPost, "/sandbox/"+s.ID+"/start", nil, nil)
}

// Stop implements cloud.Driver.
func (d *Driver) Stop(ctx context.Context, box cloud.Box) error {
	s, err := d.settle(ctx, box.Name) // in between, the service refuses both
	switch {
	case err != nil || s.gone():
	case !box.Keep || s.State == "build_failed":
		err = d.api.Call(ctx, http.MethodDelete, "/sandbox/"+s.ID, nil, nil)
	case s.State == "started":
		err = d.api.Call(ctx, http.MethodPost, "/sandbox/"+s.ID+"/stop", nil, nil)
	}
	if cloud.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}
