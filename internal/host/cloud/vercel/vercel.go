// Package vercel runs a sandbox at Vercel, through its REST API.
package vercel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/host/cloud"
)

const (
	tokenVariable   = "VERCEL_TOKEN"
	teamVariable    = "VERCEL_TEAM_ID"
	projectVariable = "VERCEL_PROJECT_ID"
	memoryPerCore   = 2048 // MB
)

// Driver implements cloud.Driver.
type Driver struct {
	api      cloud.API
	settings config.Host
	variable func(string) string
	scope    string // the query of every request
}

// New returns a driver that reads its token, team and project through variable.
func New(settings config.Host, variable func(string) string, client *http.Client) *Driver {
	address := cmp.Or(variable("VERCEL_API_URL"), "https://api.vercel.com")
	return &Driver{
		cloud.API{URL: address, Token: variable(tokenVariable), Variable: tokenVariable + " and " + teamVariable, HTTP: client},
		settings, variable, "?teamId=" + url.QueryEscape(variable(teamVariable)),
	}
}

// Missing implements cloud.Driver.
func (d *Driver) Missing() []string {
	return cloud.Unset(d.variable, tokenVariable, teamVariable, projectVariable)
}

// Where implements cloud.Driver.
func (d *Driver) Where() string { return d.api.URL + d.named("") }

func (d *Driver) named(name string) string {
	return "/v2/sandboxes/" + name + d.scope + "&projectId=" + url.QueryEscape(d.variable(projectVariable))
}

func (d *Driver) inSession(id, rest string) string {
	return "/v2/sandboxes/sessions/" + id + rest + d.scope
}

// image turns a runtime such as node24 into Vercel's image of it, and leaves any other name.
func image(runtime string) string {
	if language := strings.TrimRight(runtime, "0123456789."); language != runtime && (language == "node" || language == "python") {
		return "vercel/sandbox/" + language + ":" + runtime[len(language):]
	}
	return runtime
}

type resources struct {
	VCPUs  int `json:"vcpus"`
	Memory int `json:"memory,omitempty"` // only in an update
}

type policy struct {
	Mode string `json:"mode"`
}

// update is what can be changed between two sessions. Times are in milliseconds.
type update struct {
	Timeout   int64     `json:"timeout"`
	Resources resources `json:"resources,omitzero"`
}

type creation struct {
	update
	Project    string            `json:"projectId"`
	Name       string            `json:"name"`
	Image      string            `json:"image"`
	Tags       map[string]string `json:"tags"`
	Policy     policy            `json:"networkPolicy,omitzero"`
	Persistent bool              `json:"persistent"`
	Expiration *int              `json:"snapshotExpiration,omitempty"` // 0 for never
	KeepLast   struct {
		Count int `json:"count"`
	} `json:"keepLastSnapshots,omitzero"`
}

// report describes a sandbox's latest session, which is one run of its machine.
type report struct {
	Session struct {
		ID, Status         string
		Memory             config.Megabytes
		StartedAt, Timeout int64
		NetworkPolicy      policy
	}
}

// settle waits for a sandbox to run or to have stopped. The status is blank if there is none.
func (d *Driver) settle(ctx context.Context, name string) (r report, _ error) {
	err := cloud.Poll(ctx, func() (bool, error) {
		r = report{}
		err := d.api.Call(ctx, http.MethodGet, d.named(name)+"&resume=false", nil, &r)
		if cloud.Status(err) == http.StatusNotFound {
			err = nil
		}
		status := r.Session.Status
		return status != "pending" && status != "stopping" && status != "snapshotting", err
	})
	return r, err
}

// Up implements cloud.Driver.
func (d *Driver) Up(ctx context.Context, box cloud.Box) (none cloud.Sandbox, _ error) {
	r, err := d.settle(ctx, box.Name)
	if err == nil && r.Session.Status != "running" {
		if r, err = d.start(ctx, box, r.Session.Status != ""); err == nil && r.Session.Status != "running" {
			r, err = d.settle(ctx, box.Name)
		}
	}
	switch {
	case err != nil:
		return none, err
	case r.Session.Status != "running":
		return none, fmt.Errorf("the sandbox %s is %s; check vercel_runtime", box.Name, cmp.Or(r.Session.Status, "gone"))
	case d.settings.Offline() && r.Session.NetworkPolicy.Mode != "deny-all":
		return none, fmt.Errorf("docker_network is off, but Vercel gave the sandbox %s a network, so nothing runs", box.Name)
	}
	id, notices := r.Session.ID, cloud.NoQuota(d.settings)
	if want := d.settings.ContainerMemory; want != 0 && want != r.Session.Memory && want != config.Defaults().Terminal.ContainerMemory {
		notices = append(notices, fmt.Sprintf("container_memory is not applied: Vercel gives memory by container_cpu, here %d MB", r.Session.Memory))
	}
	return cloud.Sandbox{
		Exec:  cloud.Relay(func(ctx context.Context, args []string) (cloud.Wire, error) { return d.open(ctx, id, args) }),
		Renew: func(ctx context.Context) error { return d.renew(ctx, id) }, Isolated: true, Notices: notices,
	}, nil
}

func (d *Driver) start(ctx context.Context, box cloud.Box, exists bool) (r report, err error) {
	wanted := update{cloud.Lease.Milliseconds(), resources{VCPUs: int(math.Ceil(d.settings.ContainerCPU))}}
	if exists && box.Keep {
		wanted.Resources.Memory = wanted.Resources.VCPUs * memoryPerCore
		if err = d.api.Call(ctx, http.MethodPatch, d.named(box.Name), wanted, nil); err == nil {
			err = d.api.Call(ctx, http.MethodGet, d.named(box.Name)+"&resume=true", nil, &r)
		}
		if refusal, _ := errors.AsType[cloud.Refusal](err); refusal.Code == "snapshot_not_found" {
			err = fmt.Errorf("the saved files of the sandbox %s are gone; delete it at Vercel to start afresh: %w", box.Name, err)
		}
		return r, err
	} else if exists {
		if err := d.Stop(ctx, box); err != nil {
			return r, err
		}
	}
	request := creation{update: wanted, Project: d.variable(projectVariable), Name: box.Name, Image: image(d.settings.Image()), Tags: box.Labels(), Persistent: box.Keep}
	if box.Keep {
		request.Expiration, request.KeepLast.Count = new(0), 1
	}
	if d.settings.Offline() {
		request.Policy.Mode = "deny-all"
	}
	// A name is unique, so a conflict means that an earlier attempt got through.
	if err := d.api.Call(ctx, http.MethodPost, "/v3/sandboxes"+d.scope, request, &r); err != nil && cloud.Status(err) != http.StatusConflict {
		return r, fmt.Errorf("the sandbox cannot be made; check vercel_runtime, container_cpu and %s: %w", projectVariable, err)
	}
	return r, nil
}

// renew tops the session's time up to a lease, which others who share it may have done.
func (d *Driver) renew(ctx context.Context, id string) error {
	var r report
	if err := d.api.Call(ctx, http.MethodGet, d.inSession(id, ""), nil, &r); err != nil {
		return err
	}
	lacking := cloud.Lease - time.Until(time.UnixMilli(r.Session.StartedAt+r.Session.Timeout))
	if lacking < cloud.Lease/4 {
		return nil
	}
	return d.api.Once(ctx, http.MethodPost, d.inSession(id, "/extend-timeout"), map[string]int64{"duration": min(lacking, cloud.Lease).Milliseconds()}, nil)
}

// Stop implements cloud.Driver.
func (d *Driver) Stop(ctx context.Context, box cloud.Box) (err error) {
	if !box.Keep {
		err = d.api.Call(ctx, http.MethodDelete, d.named(box.Name), nil, nil)
	} else if r, failure := d.settle(ctx, box.Name); r.Session.Status == "running" {
		err = d.api.Call(ctx, http.MethodPost, d.inSession(r.Session.ID, "/stop"), nil, nil)
	} else {
		err = failure
	}
	if status := cloud.Status(err); status == http.StatusNotFound || status == http.StatusGone {
		return nil
	}
	return err
}
