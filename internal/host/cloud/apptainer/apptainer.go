// Package apptainer runs a sandbox as an instance of Apptainer or Singularity.
package apptainer

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"hermes/internal/config"
	"hermes/internal/host/cloud"
)

const home = "/home/hermes"

// Driver implements cloud.Driver.
type Driver struct {
	client   cloud.Client
	settings config.Host
	dir      string
}

// New returns a driver that keeps its sandboxes' files under dir.
func New(settings config.Host, env config.Env, dir string) *Driver {
	env = maps.Clone(env)
	maps.DeleteFunc(env, func(name, _ string) bool { return widens(name) })
	return &Driver{cloud.FindClient(env, "apptainer", "singularity"), settings, dir}
}

// widens is true of variables such as APPTAINER_BIND, which clusters often set for everyone.
func widens(name string) bool {
	rest, found := strings.CutPrefix(name, "APPTAINER")
	if !found {
		rest, found = strings.CutPrefix(name, "SINGULARITY")
	}
	return found && !slices.Contains([]string{"_CACHEDIR", "_TMPDIR", "_CONFIGDIR", "_DOCKER_USERNAME", "_DOCKER_PASSWORD"}, rest)
}

// Missing implements cloud.Driver.
func (d *Driver) Missing() []string {
	if d.client.Path == "" {
		return []string{"the program apptainer or singularity on the PATH"}
	}
	return nil
}

// Where implements cloud.Driver.
func (d *Driver) Where() string {
	name, _ := os.Hostname() // the nodes of a cluster often share a home
	return name
}

func (d *Driver) running(ctx context.Context, name string) (bool, error) {
	output, err := d.client.Run(ctx, "", "instance", "list", "--json", name)
	var list struct{ Instances []struct{} }
	if err == nil {
		err = json.Unmarshal([]byte(output), &list)
	}
	return len(list.Instances) > 0, err
}

// Up implements cloud.Driver.
func (d *Driver) Up(ctx context.Context, box cloud.Box) (cloud.Sandbox, error) {
	running, err := d.running(ctx, box.Name)
	if err == nil && !running {
		err = d.start(ctx, box)
	}
	return cloud.Sandbox{
		Exec:      d.client.Exec("--quiet", "exec", "--cleanenv", "--no-privs", "--no-eval", "--pwd", "/", "instance://"+box.Name, "env", "HOME="+home),
		Workspace: "/workspace",
		// It shares this machine's network, and root can set the kernel's parameters without any capability.
		Isolated: d.settings.Offline() && os.Geteuid() != 0,
		Notices:  cloud.NoQuota(d.settings),
	}, err
}

func (d *Driver) start(ctx context.Context, box cloud.Box) error {
	if strings.ContainsAny(d.dir, ":,") {
		return fmt.Errorf("a folder with a colon or comma in its path cannot be mounted; move %s", d.dir)
	}
	own, kept := filepath.Join(d.dir, box.Name), filepath.Join(d.dir, box.Disk)
	if !box.Keep {
		kept = own
	}
	for _, dir := range []string{own + "/overlay", own + "/scratch", kept + "/workspace", kept + "/home"} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	args := []string{
		"--quiet", "instance", "start", "--containall", "--no-home", "--no-privs", "--no-mount", "bind-paths,hostfs,cwd",
		"--overlay", own + "/overlay", "--workdir", own + "/scratch", "--bind", kept + "/workspace:/workspace," + kept + "/home:" + home,
	}
	if d.settings.ContainerCPU > 0 {
		args = append(args, "--cpus", strconv.FormatFloat(d.settings.ContainerCPU, 'f', -1, 64))
	}
	if d.settings.ContainerMemory > 0 {
		args = append(args, "--memory", fmt.Sprintf("%dM", d.settings.ContainerMemory))
	}
	if d.settings.Offline() {
		args = append(args, "--net", "--network", "none")
	}
	_, err := d.client.Run(ctx, "", append(args, "--", d.settings.Image(), box.Name)...)
	switch {
	case err != nil && strings.Contains(err.Error(), "cgroup"):
		return fmt.Errorf("container_cpu and container_memory cannot be applied, so nothing runs; give this user cgroups, or set both to 0 for no limit: %w", err)
	case err != nil:
		return fmt.Errorf("the instance does not start; check singularity_image: %w", err)
	}
	return nil
}

// Stop implements cloud.Driver.
func (d *Driver) Stop(ctx context.Context, box cloud.Box) error {
	running, err := d.running(ctx, box.Name)
	if running {
		_, err = d.client.Run(ctx, "", "instance", "stop", "--force", box.Name)
	}
	if err != nil {
		return err
	}
	gone := filepath.Join(d.dir, box.Name)
	if box.Keep {
		gone = filepath.Join(gone, "scratch")
	}
	// An overlay, like some tools, leaves folders that even their owner may not enter.
	_ = filepath.WalkDir(gone, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(name, 0o700)
		}
		return err
	})
	return os.RemoveAll(gone)
}
