package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Sandboxes holds the settings of the backends whose sandbox is made on first use.
type Sandboxes struct {
	Lifetime Seconds `yaml:"lifetime_seconds" env:"TERMINAL_LIFETIME_SECONDS"` // without use; 0 for no limit

	// A blank image means docker_image.
	SingularityImage string `yaml:"singularity_image" env:"TERMINAL_SINGULARITY_IMAGE"`
	DaytonaImage     string `yaml:"daytona_image" env:"TERMINAL_DAYTONA_IMAGE"`
	ModalImage       string `yaml:"modal_image" env:"TERMINAL_MODAL_IMAGE"`
	ModalMode        string `yaml:"modal_mode" enum:"auto direct managed" env:"TERMINAL_MODAL_MODE"`
	VercelRuntime    string `yaml:"vercel_runtime" env:"TERMINAL_VERCEL_RUNTIME"`

	KubernetesImage     string  `yaml:"kubernetes_image" env:"TERMINAL_KUBERNETES_IMAGE"`
	KubernetesContext   string  `yaml:"kubernetes_context" env:"TERMINAL_KUBERNETES_CONTEXT"`
	KubernetesNamespace string  `yaml:"kubernetes_namespace" env:"TERMINAL_KUBERNETES_NAMESPACE"`
	KubernetesVolume    string  `yaml:"kubernetes_volume" env:"TERMINAL_KUBERNETES_VOLUME"`
	KubernetesScope     string  `yaml:"kubernetes_scope" enum:"profile task" env:"TERMINAL_KUBERNETES_SCOPE"`
	KubernetesDeadline  Seconds `yaml:"kubernetes_deadline_seconds" min:"1" env:"TERMINAL_KUBERNETES_DEADLINE_SECONDS"`
}

func defaultSandboxes() Sandboxes {
	return Sandboxes{Lifetime: 300, ModalMode: "auto", VercelRuntime: "node24", KubernetesScope: "profile", KubernetesDeadline: 86400}
}

// Image is what the host's container or sandbox starts from, or blank if it has none.
func (h Host) Image() string {
	switch h.Backend {
	case "docker", "podman":
		return h.DockerImage
	case "singularity":
		return cmp.Or(h.SingularityImage, "docker://"+h.DockerImage)
	case "kubernetes":
		return cmp.Or(h.KubernetesImage, h.DockerImage)
	case "modal":
		return cmp.Or(h.ModalImage, h.DockerImage)
	case "daytona":
		return cmp.Or(h.DaytonaImage, h.DockerImage)
	case "vercel_sandbox":
		return h.VercelRuntime
	}
	return ""
}

// Offline tells whether the container or sandbox is to have no network.
func (h Host) Offline() bool { return h.DockerNetwork == "off" }

// PodPerTask tells whether each sub-agent and kanban worker gets a pod of its own.
func (h Host) PodPerTask() bool { return h.Backend == "kubernetes" && h.KubernetesScope == "task" }

func (l *loader) checkSandbox(path []string, h Host) {
	refuse := func(key, text string) {
		at := under(path, key)
		l.fault(at, l.file.at(at...), text)
	}
	switch {
	case h.Backend == "modal" && h.ModalMode == "managed":
		refuse("modal_mode", "is managed, which this version lacks; set it to direct, and put a token of your own Modal account in .env")
	case h.Backend == "kubernetes" && h.Offline():
		refuse("docker_network", "protects nothing on kubernetes; remove it, and give the pods labelled hermes-agent=1 a NetworkPolicy")
	case h.PodPerTask() && h.ContainerPersistent && h.KubernetesVolume == "":
		refuse("kubernetes_scope", "is task, so a task's files would go with its pod; name a ReadWriteMany claim in kubernetes_volume, or set container_persistent: false")
	}
}

// signsInToBackend is for variables that commands have their own use for, unless a host does.
func (c *Config) signsInToBackend(name string) bool {
	uses := func(h Host) bool {
		service, _, _ := strings.Cut(h.Backend, "_")
		return hasWord("modal daytona vercel", service) && hasPrefixIn(strings.ToUpper(service), name)
	}
	return looksSecret(name) && (uses(c.Terminal.Host) || slices.ContainsFunc(slices.Collect(maps.Values(c.Terminal.Hosts)), uses))
}
