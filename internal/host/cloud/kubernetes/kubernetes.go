// Package kubernetes runs a sandbox as a pod, through kubectl.
package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/host/cloud"
)

// schedulingTimeout leaves a cluster the time to add a node.
const schedulingTimeout = 5 * time.Minute

// Driver implements cloud.Driver.
type Driver struct {
	client   cloud.Client
	settings config.Host
	flags    []string
}

// New returns a driver whose kubectl runs with env.
func New(settings config.Host, env config.Env) *Driver {
	d := &Driver{client: cloud.FindClient(env, "kubectl"), settings: settings}
	if settings.KubernetesContext != "" {
		d.flags = append(d.flags, "--context="+settings.KubernetesContext)
	}
	if settings.KubernetesNamespace != "" {
		d.flags = append(d.flags, "--namespace="+settings.KubernetesNamespace)
	}
	return d
}

// Missing implements cloud.Driver.
func (d *Driver) Missing() (missing []string) {
	if d.client.Path == "" {
		missing = append(missing, "the program kubectl on the PATH")
	}
	if !d.hasCluster() {
		missing = append(missing, "a cluster's credentials in ~/.kube/config, or in the file that KUBECONFIG names")
	}
	return missing
}

// hasCluster keeps kubectl from falling back on whatever listens on localhost.
func (d *Driver) hasCluster() bool {
	env := d.client.Env
	return env["KUBERNETES_SERVICE_HOST"] != "" || slices.ContainsFunc(filepath.SplitList(cmp.Or(env["KUBECONFIG"], env["HOME"]+"/.kube/config")), func(name string) bool {
		_, err := os.Stat(name)
		return err == nil
	})
}

// Where implements cloud.Driver.
func (d *Driver) Where() string { return fmt.Sprint(d.client.Env["KUBECONFIG"], d.flags) }

func (d *Driver) kubectl(ctx context.Context, input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return d.client.Run(ctx, input, slices.Concat(d.flags, args)...)
}

// pod is what the cluster says of one. Its admission rules may have changed anything.
type pod struct {
	Metadata struct{ DeletionTimestamp string }
	Spec     struct {
		HostNetwork, HostPID, HostIPC bool
		Volumes                       []struct {
			EmptyDir              *struct{}
			PersistentVolumeClaim struct{ ClaimName string }
		}
	}
	Status struct {
		Phase, Message    string
		Conditions        []struct{ Type, Status, Message string }
		ContainerStatuses []struct {
			State struct {
				Waiting, Terminated struct{ Reason, Message string }
			}
		}
	}
}

// get leaves the phase blank if there is no such pod.
func (d *Driver) get(ctx context.Context, name string) (p pod, _ error) {
	output, err := d.kubectl(ctx, "", "get", "pod", name, "--ignore-not-found", "--output=json")
	if err != nil {
		return p, fmt.Errorf("check KUBECONFIG, kubernetes_context and kubernetes_namespace: %w", err)
	} else if output == "" {
		return p, nil
	}
	return p, json.Unmarshal([]byte(output), &p)
}

func (p pod) over() bool {
	return p.Status.Phase != "Pending" && p.Status.Phase != "Running" || p.Metadata.DeletionTimestamp != ""
}

// Up implements cloud.Driver.
func (d *Driver) Up(ctx context.Context, box cloud.Box) (none cloud.Sandbox, _ error) {
	p, err := d.get(ctx, box.Name)
	if err == nil && p.over() && p.Status.Phase != "" {
		_, err = d.kubectl(ctx, "", "delete", "pod", box.Name, "--ignore-not-found")
	}
	if err == nil && p.over() {
		err = d.create(ctx, box)
	}
	if err != nil {
		return none, err
	}
	if p.over() || p.Status.Phase != "Running" {
		if p, err = d.await(ctx, box.Name); err != nil {
			return none, err
		}
	}
	return cloud.Sandbox{
		Exec:      d.client.Exec(slices.Concat(d.flags, []string{"exec", "--stdin", "--quiet", "--container=" + container, box.Name, "--"})...),
		Workspace: workspace,
		Isolated:  p.isolated(box.Disk),
	}, nil
}

func (d *Driver) create(ctx context.Context, box cloud.Box) error {
	if d.claimName(box) == box.Disk {
		found, err := d.kubectl(ctx, "", "get", "persistentvolumeclaim", box.Disk, "--ignore-not-found", "--output=name")
		if err == nil && found == "" {
			_, err = d.kubectl(ctx, d.claimManifest(box), "create", "--validate=false", "--filename=-")
		}
		if err != nil {
			return fmt.Errorf("the volume cannot be made; name one in kubernetes_volume, or set container_persistent: false: %w", err)
		}
	}
	// The server still validates. Doing so here would first download its whole schema.
	if _, err := d.kubectl(ctx, d.podManifest(box), "create", "--validate=false", "--filename=-"); err != nil {
		return fmt.Errorf("the pod cannot be made: %w", err)
	}
	return nil
}

func (d *Driver) await(ctx context.Context, name string) (p pod, _ error) {
	began := time.Now()
	err := cloud.Poll(ctx, func() (_ bool, err error) {
		if p, err = d.get(ctx, name); err != nil {
			return false, err
		}
		return p.Status.Phase == "Running" && !p.over(), p.trouble(time.Since(began) > schedulingTimeout)
	})
	return p, err
}

// trouble says why a pod will not run.
func (p pod) trouble(overdue bool) error {
	for _, status := range p.Status.ContainerStatuses {
		waiting, ended := status.State.Waiting, status.State.Terminated
		if reason := waiting.Reason; strings.Contains(reason, "Image") || strings.HasSuffix(reason, "Error") {
			return fmt.Errorf("the pod does not start; check kubernetes_image: %s: %s", reason, waiting.Message)
		} else if ended.Reason != "" {
			return fmt.Errorf("the pod ended at once; its image needs /bin/sh and sleep: %s %s", ended.Reason, ended.Message)
		}
	}
	if p.over() {
		return errors.New(strings.TrimSpace("the pod ended before it ran. " + p.Status.Message))
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == "PodScheduled" && condition.Status == "False" && (overdue || strings.Contains(condition.Message, "not found")) {
			return fmt.Errorf("no node takes the pod; check container_cpu, container_memory, container_persistent and kubernetes_volume: %s", condition.Message)
		}
	}
	return nil
}

// isolated is false if the pod has any volume but its own, such as a token or the user's files.
func (p pod) isolated(ownClaim string) bool {
	for _, volume := range p.Spec.Volumes {
		if volume.EmptyDir == nil && volume.PersistentVolumeClaim.ClaimName != ownClaim {
			return false
		}
	}
	return !p.Spec.HostNetwork && !p.Spec.HostPID && !p.Spec.HostIPC
}

// Stop implements cloud.Driver. A volume is never removed.
func (d *Driver) Stop(ctx context.Context, box cloud.Box) error {
	_, err := d.kubectl(ctx, "", "delete", "pod", box.Name, "--ignore-not-found", "--wait=false")
	return err
}
