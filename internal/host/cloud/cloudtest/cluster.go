package cloudtest

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// ClusterImage is Image, as the cluster of scripts/cluster.sh knows it.
const ClusterImage = "test.invalid/small:1"

// stockScript gives the cluster the image in the folder $0, and a namespace $1 that admits only
// restricted pods, with volumes for it to claim.
const stockScript = `set -e
tar -C "$0" -cf layer.tar .
sum=$(sha256sum <layer.tar)
echo '{"os": "linux", "architecture": "'$(go env GOARCH)'", "config": {"Cmd": ["/bin/sleep", "86400"], "Env": ["PATH=/bin"]},
	"rootfs": {"type": "layers", "diff_ids": ["sha256:'${sum%% *}'"]}}' >config.json
echo '[{"Config": "config.json", "RepoTags": ["` + ClusterImage + `"], "Layers": ["layer.tar"]}]' >manifest.json
tar -c manifest.json config.json layer.tar | ctr --namespace k8s.io images import --snapshotter native -
kubectl create namespace $1
kubectl label namespace $1 pod-security.kubernetes.io/enforce=restricted
for i in $(seq 16); do
	mkdir -m 777 $CLUSTER_DIR/$1-$i
	echo '{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "'$1-$i'"},
		"spec": {"capacity": {"storage": "100Gi"}, "accessModes": ["ReadWriteOnce", "ReadWriteMany"], "hostPath": {"path": "'$CLUSTER_DIR/$1-$i'"}}}'
done | kubectl create -f -
until kubectl get --namespace $1 serviceaccount default; do sleep 1; done`

// Namespace returns a new one in the cluster that scripts/cluster.sh runs the test beside.
// Without that, the test skips: no other cluster is ever used.
func Namespace(t *testing.T) string {
	if os.Getenv("CLUSTER_STAGE") != "inside" {
		t.Skip("this needs the cluster of `make test-backends`")
	}
	name := "test-" + newID()[:8]
	stock := exec.Command("sh", "-c", stockScript, Image(t), name)
	stock.Dir = t.TempDir()
	if output, err := stock.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return name
}

// Kubectl returns what the program printed, on either stream.
func Kubectl(namespace, input string, args ...string) string {
	command := exec.Command("kubectl", append([]string{"--namespace=" + namespace}, args...)...)
	command.Stdin = strings.NewReader(input)
	output, _ := command.CombinedOutput()
	return strings.TrimSpace(string(output))
}
