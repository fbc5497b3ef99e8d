#!/bin/bash
# Runs a command, as root, beside a Kubernetes cluster of one node that ends with it.
#
# The cluster has user, mount, process, network and cgroup namespaces of its own. In there this
# machine's files (but Go's build cache), cgroups and kernel parameters are read-only, so pods get no cgroup, and their CPU
# and memory limits are not enforced.
set -euo pipefail

case ${CLUSTER_STAGE:-} in
"")
	CLUSTER_DIR=$(mktemp -d /tmp/hermes-cluster-XXXX)
	export CLUSTER_DIR
	trap 'rm -rf --one-file-system "$CLUSTER_DIR"' EXIT
	mkfifo "$CLUSTER_DIR/unshared" "$CLUSTER_DIR/mapped"
	CLUSTER_STAGE=mapping unshare --user "$0" "$@" <&0 &
	read -r <"$CLUSTER_DIR/unshared"
	for map in uid_map gid_map; do cat <<<"0 0 65536" >/proc/$!/$map; done
	echo >"$CLUSTER_DIR/mapped"
	wait $!
	exit
	;;
mapping)
	echo >"$CLUSTER_DIR/unshared"
	read -r <"$CLUSTER_DIR/mapped"
	CLUSTER_STAGE=inside exec unshare --mount --net --pid --ipc --uts --cgroup --fork --kill-child --mount-proc "$0" "$@"
	;;
esac

dir=$CLUSTER_DIR
for writable in "$dir" "$(go env GOCACHE)"; do mount --bind "$writable" "$writable"; done
for scratch in /run /var/lib /var/log; do mount -t tmpfs tmpfs $scratch; done
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net # these belong to the network namespace
for target in / /proc/sys $(findmnt --raw --noheadings --submounts --output TARGET /sys); do
	mount -o remount,bind,ro "$target"
done
mount --make-rshared /
hostname node
ip link set lo up
ip address add 10.99.0.1/32 dev lo

mkdir -p "$dir"/{cni,tmp,home}
export PATH=$HOME/.cache/hermes-dev/kubernetes/bin:$PATH:/usr/sbin
export KUBECONFIG=$dir/kubeconfig TMPDIR=$dir/tmp KUBECACHEDIR=$dir/home CONTAINERD_ADDRESS=/run/containerd/containerd.sock
unset HTTP_PROXY HTTPS_PROXY http_proxy https_proxy

token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >"$dir/tokens"
openssl genrsa -out "$dir/accounts.key" 2048 2>/dev/null
cat >"$KUBECONFIG" <<END
{"apiVersion": "v1", "kind": "Config", "current-context": "test",
 "clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": true}}],
 "users": [{"name": "admin", "user": {"token": "$token"}}],
 "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}]}
END
cat >"$dir/cni/pods.conflist" <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "ipam": {"type": "host-local", "subnet": "10.98.0.0/24"}}]}
END
cat >"$dir/containerd.toml" <<END
version = 2
root = "$dir/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "test.invalid/small:1"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
containerd = {snapshotter = "native"}
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni"}
END
cat >"$dir/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
makeIPTablesUtilChains: false
evictionHard: {nodefs.available: 0%}
imageGCHighThresholdPercent: 100
resolvConf: ""
volumePluginDir: $dir/plugins
END

serve() { "$@" >"$dir/$1.log" 2>&1 </dev/null & }
await() {
	for _ in $(seq 180); do
		if "$@" >/dev/null 2>&1; then return; fi
		sleep 1
	done
	tail -n 15 "$dir"/*.log >&2
	echo "the cluster did not pass: $*" >&2
	exit 1
}
serve etcd --data-dir "$dir/etcd"
serve containerd --config "$dir/containerd.toml"
serve kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir="$dir/certs" --token-auth-file="$dir/tokens" \
	--authorization-mode=RBAC --advertise-address=10.99.0.1 --service-cluster-ip-range=10.97.0.0/24 \
	--service-account-issuer=test --service-account-{,signing-}key-file="$dir/accounts.key" --kubelet-preferred-address-types=InternalIP
await kubectl get --raw /readyz
serve kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 --flex-volume-plugin-dir="$dir/plugins"
serve kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0
serve kubelet --kubeconfig="$KUBECONFIG" --config="$dir/kubelet.yaml" --root-dir="$dir/kubelet" --cert-dir="$dir/certs" --node-ip=10.99.0.1
await kubectl wait --for=condition=Ready --timeout=0 node/node
await kubectl get serviceaccount default

"$@"
