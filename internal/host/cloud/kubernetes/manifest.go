package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"hermes/internal/host/cloud"
)

const (
	container  = "sandbox"
	workspace  = "/workspace"
	home       = "/home/hermes"
	userID     = 1000
	minStorage = 256 // MB
)

// podTemplate meets the "restricted" Pod Security Standard. Each verb takes JSON.
const podTemplate = `{
	"apiVersion": "v1", "kind": "Pod", "metadata": %s,
	"spec": {
		"restartPolicy": "Never", "activeDeadlineSeconds": %d, "terminationGracePeriodSeconds": 2,
		"automountServiceAccountToken": false, "enableServiceLinks": false,
		"securityContext": {
			"runAsNonRoot": true, "runAsUser": %[3]d, "runAsGroup": %[3]d, "fsGroup": %[3]d, "fsGroupChangePolicy": "OnRootMismatch",
			"seccompProfile": {"type": "RuntimeDefault"}
		},
		"volumes": [%s, {"name": "tmp", "emptyDir": {}}],
		"containers": [{
			"name": "` + container + `", "image": %s, "command": %s, "resources": %s,
			"env": [{"name": "HOME", "value": "` + home + `"}],
			"securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
			"volumeMounts": [
				{"name": "files", "subPath": "workspace", "mountPath": "` + workspace + `"},
				{"name": "files", "subPath": "home", "mountPath": "` + home + `"},
				{"name": "tmp", "mountPath": "/tmp"}
			]
		}]
	}
}`

const claimTemplate = `{
	"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": %s,
	"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "%dMi"}}}
}`

func encode(value any) string {
	text, _ := json.Marshal(value) // only texts
	return string(text)
}

func metadata(name string, box cloud.Box) string {
	labels := box.Labels()
	labels["app.kubernetes.io/managed-by"] = "hermes"
	for key, value := range labels {
		value = strings.Map(func(r rune) rune {
			if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' {
				return r
			}
			return '-'
		}, value)
		labels[key] = strings.Trim(value[max(0, len(value)-63):], "-_")
	}
	return fmt.Sprintf(`{"name": %s, "labels": %s}`, encode(name), encode(labels))
}

// claimName is that of the volume that holds the files, or blank if they go with the pod.
func (d *Driver) claimName(box cloud.Box) string {
	if d.settings.KubernetesVolume == "" && box.Keep {
		return box.Disk
	}
	return d.settings.KubernetesVolume
}

func (d *Driver) claimManifest(box cloud.Box) string {
	return fmt.Sprintf(claimTemplate, metadata(box.Disk, box), cmp.Or(d.settings.ContainerDisk, 10<<10))
}

func (d *Driver) podManifest(box cloud.Box) string {
	s := d.settings
	limits, requests := map[string]string{}, map[string]string{}
	if s.ContainerCPU > 0 {
		limits["cpu"] = fmt.Sprintf("%.0fm", math.Ceil(s.ContainerCPU*1000))
	}
	if s.ContainerMemory > 0 {
		limits["memory"] = fmt.Sprintf("%dMi", s.ContainerMemory)
	}
	if s.ContainerDisk > 0 { // a request defaults to its limit, which few nodes have to spare
		limits["ephemeral-storage"], requests["ephemeral-storage"] = fmt.Sprintf("%dMi", s.ContainerDisk), fmt.Sprintf("%dMi", min(s.ContainerDisk, minStorage))
	}
	files := `{"name": "files", "emptyDir": {}}`
	if name := d.claimName(box); name != "" {
		files = `{"name": "files", "persistentVolumeClaim": {"claimName": ` + encode(name) + `}}`
	}
	return fmt.Sprintf(podTemplate, metadata(box.Name, box), int(s.KubernetesDeadline.Duration().Seconds()), userID, files,
		encode(s.Image()), encode(cloud.LeaseCommand()), fmt.Sprintf(`{"limits": %s, "requests": %s}`, encode(limits), encode(requests)))
}
