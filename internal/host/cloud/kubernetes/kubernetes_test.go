package kubernetes_test

import (
	"os"
	"strings"
	"testing"

	"hermes/internal/config"
	"hermes/internal/host/cloud"
	"hermes/internal/host/cloud/cloudtest"
	"hermes/internal/host/cloud/kubernetes"
)

func backend(env config.Env) cloudtest.Backend {
	return cloudtest.Backend{
		Settings: cloudtest.Settings("kubernetes"),
		Driver:   func(settings config.Host, _ config.Home) cloud.Driver { return kubernetes.New(settings, env) },
	}
}

func start(t *testing.T) (cloudtest.Backend, func(args ...string) string) {
	namespace := cloudtest.Namespace(t)
	kubectl := func(args ...string) string { return cloudtest.Kubectl(namespace, "", args...) }
	b := backend(config.ParseEnv(os.Environ()))
	b.Settings.KubernetesNamespace, b.Settings.KubernetesContext, b.Settings.KubernetesImage = namespace, "test", cloudtest.ClusterImage
	b.Settings.ContainerCPU, b.Settings.ContainerMemory = 0.1, 256
	b.Running = func(name string) bool { return strings.Contains(kubectl("get", "pods"), name) }
	return b, kubectl
}

func TestNamesAllThatIsMissing(t *testing.T) {
	cloudtest.Refused(t, backend(config.Env{"HOME": t.TempDir()}).Open(t, cloudtest.Home(t)), "kubectl", "KUBECONFIG", "nothing runs elsewhere")
}

func TestBackend(t *testing.T) {
	b, _ := start(t)
	cloudtest.Run(t, b)
}

func TestPodIsHardenedAndComesBack(t *testing.T) {
	b, kubectl := start(t)
	h := b.Open(t, cloudtest.Home(t))
	got := cloudtest.Sh(t, h, `id -u; ls /var/run/secrets /run/secrets 2>/dev/null; grep -E 'CapBnd|NoNewPrivs|Seccomp:' /proc/self/status; touch /bin/x ~/x /tmp/x x`)
	cloudtest.Equal(t, got, "1000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2\ntouch: /bin/x: Read-only file system")
	got = kubectl("get", "pods", "--selector=hermes-agent=1,hermes-profile=default", "--output=jsonpath={..activeDeadlineSeconds} {..spec..limits}")
	cloudtest.Equal(t, got, `86400 {"cpu":"100m","ephemeral-storage":"50Gi","memory":"256Mi"}`)
	facts, err := h.Facts(t.Context())
	cloudtest.Equal(t, err == nil && facts.Isolated, true)

	kubectl("delete", "pod", facts.Hostname)
	cloudtest.Equal(t, cloudtest.Sh(t, h, "ls . ~ /tmp | grep -c x"), "2")
}

func TestTasksShareANamedVolume(t *testing.T) {
	b, kubectl := start(t)
	cloudtest.Kubectl(b.Settings.KubernetesNamespace, `{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "team"},
		"spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}}`, "create", "--filename=-")
	b.Settings.KubernetesVolume = "team"
	shared := b.Open(t, cloudtest.Home(t))
	task := shared.ForTask("t_1")
	cloudtest.Sh(t, task, "echo done >result; : >/tmp/own")
	cloudtest.Equal(t, kubectl("get", "pods", "--selector=hermes-task-id=t_1", "--output=name"), "pod/"+cloudtest.Name(t, task))
	cloudtest.Equal(t, cloudtest.Sh(t, shared, "ls /tmp; cat result"), "done")
	cloudtest.Must(t, task.Close())
	b.AwaitStop(t, cloudtest.Name(t, task))
	facts, err := shared.Facts(t.Context())
	cloudtest.Equal(t, err == nil && !facts.Isolated, true)
}

func TestFailuresNameTheRemedy(t *testing.T) {
	b, _ := start(t)
	for words, change := range map[string]func(*config.Host){
		"kubernetes_image":   func(s *config.Host) { s.KubernetesImage = "Not/An::Image" },
		"kubernetes_volume":  func(s *config.Host) { s.KubernetesVolume = "absent" },
		`"absent" not found`: func(s *config.Host) { s.KubernetesNamespace = "absent" },
	} {
		broken := b
		change(&broken.Settings)
		cloudtest.Refused(t, broken.Open(t, cloudtest.Home(t)), words)
	}
}
