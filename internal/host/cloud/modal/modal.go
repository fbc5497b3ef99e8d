// Package modal runs a sandbox at Modal, through the program hermes-modal. That holds Modal's SDK,
// which would add more than half to the size of hermes.
package modal

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	"hermes/internal/config"
	"hermes/internal/host/cloud"
)

// Program is the helper's name.
const Program = "hermes-modal"

// Request is the input of `hermes-modal up` and `hermes-modal stop`.
type Request struct {
	cloud.Box
	Record  string // a file for the ids of the sandbox and of its saved files
	Image   string
	CPU     float64
	Memory  int // MB
	Offline bool
	Command []string
	Timeout time.Duration
}

// Answer is the output of `hermes-modal up`. With its ID, `hermes-modal exec ID ARG...` runs a command.
type Answer struct {
	ID      string
	Notices []string
}

// Driver implements cloud.Driver.
type Driver struct {
	client   cloud.Client
	settings config.Host
	dir      string
}

// New returns a driver that keeps its records under dir. It looks for the helper in the folder
// beside, and then on the PATH.
func New(settings config.Host, env config.Env, dir, beside string) *Driver {
	env = maps.Clone(env)
	env["PATH"] = beside + string(filepath.ListSeparator) + env["PATH"]
	return &Driver{cloud.FindClient(env, Program), settings, dir}
}

// Missing implements cloud.Driver.
func (d *Driver) Missing() (missing []string) {
	if d.client.Path == "" {
		missing = append(missing, "the program "+Program+" beside hermes or on the PATH (make install-modal)")
	}
	return append(missing, cloud.Unset(func(name string) string { return d.client.Env[name] }, "MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET")...)
}

// Where implements cloud.Driver.
func (d *Driver) Where() string {
	return fmt.Sprint(d.client.Env["MODAL_SERVER_URL"], " ", d.client.Env["MODAL_ENVIRONMENT"])
}

func (d *Driver) ask(ctx context.Context, verb string, box cloud.Box) (string, error) {
	s := d.settings
	request, _ := json.Marshal(Request{ // only texts and numbers
		Box: box, Record: filepath.Join(d.dir, box.Name+".json"), Image: s.Image(), CPU: s.ContainerCPU, Memory: int(s.ContainerMemory),
		Offline: s.Offline(), Command: cloud.LeaseCommand(), Timeout: 24 * time.Hour,
	})
	return d.client.Run(ctx, string(request), verb)
}

// Up implements cloud.Driver.
func (d *Driver) Up(ctx context.Context, box cloud.Box) (cloud.Sandbox, error) {
	var answer Answer
	output, err := d.ask(ctx, "up", box)
	if err == nil {
		err = json.Unmarshal([]byte(output), &answer)
	}
	return cloud.Sandbox{Exec: d.client.Exec("exec", answer.ID), Isolated: true, Notices: append(answer.Notices, cloud.NoQuota(d.settings)...)}, err
}

// Stop implements cloud.Driver.
func (d *Driver) Stop(ctx context.Context, box cloud.Box) error {
	_, err := d.ask(ctx, "stop", box)
	return err
}
