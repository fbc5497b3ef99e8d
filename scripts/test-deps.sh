#!/bin/sh
# Installs the real programs that the tests drive. Where it cannot, those tests skip and say so.
set -eu

powershell=$HOME/.cache/hermes-dev/powershell
if ! command -v pwsh >/dev/null && [ ! -x "$powershell/bin/pwsh" ] && command -v micromamba >/dev/null; then
	micromamba create -q -y -p "$powershell" -c conda-forge powershell ||
		echo "Could not install PowerShell. The tests of Windows hosts will skip." >&2
fi

missing=
for pair in sqlite3:sqlite3 dash:dash busybox:busybox-static dockerd:docker.io git:git /usr/bin/python3:python3 node:nodejs fish:fish tcsh:tcsh systemd-analyze:systemd useradd:passwd ssh:openssh-client /usr/sbin/sshd:openssh-server; do
	command -v "${pair%%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -n "$missing" ] || exit 0

as_root=
[ "$(id -u)" = 0 ] || as_root='sudo -n'
# shellcheck disable=SC2086
if command -v apt-get >/dev/null && $as_root apt-get update -qq &&
	$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing; then
	exit 0
fi
echo "Could not install:$missing. The tests that need them will skip." >&2
[ -z "${CI:-}" ]
