#!/bin/sh
# Installs the real programs that the tests drive. Where it cannot, those tests skip and say so.
set -eu

# conda FOLDER PROGRAM PACKAGE...
conda() {
	prefix=$HOME/.cache/hermes-dev/$1 program=$2
	shift 2
	[ -x "$prefix/bin/$program" ] || ! command -v micromamba >/dev/null || micromamba create -q -y -p "$prefix" -c conda-forge "$@" ||
		echo "Could not install $*. The tests that need that will skip." >&2
}
command -v pwsh >/dev/null || conda powershell pwsh powershell
conda apptainer apptainer apptainer

# With the argument "backends", also what `make test-backends` needs.
more_programs= more_packages=
if [ "${1:-}" = backends ]; then
	conda kubernetes kubelet kubernetes-client kubernetes-server kubernetes-node etcd
	conda node22 node 'nodejs>=22.19'
	more_programs='/usr/lib/cni/bridge:containernetworking-plugins containerd:containerd ip:iproute2 openssl:openssl'
	more_packages='@daytona/sdk@0.227.3 @vercel/sandbox@5.0.0'
fi

missing=
for pair in $more_programs \
	/usr/bin/python3:python3 \
	/usr/libexec/at-spi-bus-launcher:at-spi2-core \
	/usr/sbin/sshd:openssh-server \
	busybox:busybox-static \
	chromium:chromium \
	curl:curl \
	dash:dash \
	dbus-run-session:dbus \
	dockerd:docker.io \
	espeak-ng:espeak-ng \
	fish:fish \
	git:git \
	minisign:minisign \
	node:nodejs \
	npm:npm \
	openbox:openbox \
	pip3:python3-pip \
	script:bsdutils \
	sqlite3:sqlite3 \
	ssh:openssh-client \
	sudo:sudo \
	systemd-analyze:systemd \
	tcsh:tcsh \
	tmux:tmux \
	useradd:passwd \
	Xvfb:xvfb \
	zenity:zenity; do
	command -v "${pair%%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
failed=
if [ -n "$missing" ]; then
	as_root=
	[ "$(id -u)" = 0 ] || as_root='sudo -n'
	# shellcheck disable=SC2086
	command -v apt-get >/dev/null && $as_root apt-get update -qq &&
		$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing || failed=$missing
fi

node=$HOME/.cache/hermes-dev/node
for package in $more_packages openai@6.30.1 telegram-test-api@4.2.1 @agentclientprotocol/sdk@2.14.0 \
	@modelcontextprotocol/server-filesystem@2026.8.31 @modelcontextprotocol/server-everything@2026.8.31 @modelcontextprotocol/conformance@0.1.13; do
	[ -d "$node/node_modules/${package%@*}" ] || npm install --silent --ignore-scripts --prefix "$node" "$package" || failed="$failed $package"
done

python=$HOME/.cache/hermes-dev/python
if [ ! -d "$python/openai" ]; then
	python3 -m pip install -q --disable-pip-version-check --no-warn-conflicts --target "$python" openai==3.77.0 || failed="$failed python-openai"
fi
if [ ! -d "$python/cua_driver" ]; then
	python3 -m pip install -q --disable-pip-version-check --no-deps --target "$python" cua-driver==0.37.0 || failed="$failed cua-driver"
fi

[ -n "$failed" ] || exit 0
echo "Could not install:$failed. The tests that need them will skip." >&2
[ -z "${CI:-}" ]
