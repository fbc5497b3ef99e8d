#!/bin/sh
# Installs a release of Hermes for one user. Nothing runs until the last line, so half a download does nothing.
set -eu

usage() {
	cat <<'TEXT'
Usage: install.sh [--key KEY] [--prefix DIR] ADDRESS

  ADDRESS       where checksums.txt and the archives are    (or HERMES_RELEASE_URL)
  --key KEY     the minisign key that must have signed them (or HERMES_RELEASE_KEY)
  --prefix DIR  holds bin/ and share/; ~/.local by default  (or HERMES_PREFIX)
TEXT
}

fail() {
	printf 'install.sh: %s\n' "$*" >&2
	exit 1
}

has() { command -v "$1" >/dev/null; }

read_arguments() {
	address=${HERMES_RELEASE_URL:-} key=${HERMES_RELEASE_KEY:-} prefix=${HERMES_PREFIX:-}
	while [ $# -gt 0 ]; do
		case $1 in
		-h | --help) usage && exit ;;
		--key | --prefix) [ -n "${2:-}" ] || fail "$1 needs a value" ;;
		-*) fail "$1 is not an option; see --help" ;;
		esac
		case $1 in
		--key) key=$2 && shift ;;
		--prefix) prefix=$2 && shift ;;
		*) address=$1 ;;
		esac
		shift
	done
	case $address in
	http://* | https://*) address=${address%/} ;;
	*) usage >&2 && fail "give the release's address, starting with https://" ;;
	esac
	prefix=${prefix:-${HOME:?is not set; give --prefix}/.local}
	case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac
}

find_platform() {
	case $(uname -s) in
	Linux) platform=linux ;;
	Darwin) platform=darwin ;;
	*) fail "this installs on Linux and macOS; on Windows, unpack the .zip or use WSL" ;;
	esac
	case $(uname -m) in
	x86_64 | amd64) platform=${platform}_amd64 ;;
	aarch64 | arm64) platform=${platform}_arm64 ;;
	*) fail "there is no release for $(uname -m); build one with make install" ;;
	esac
}

download() {
	if has curl; then
		curl -fsSL -o "$1" "$address/$1"
	elif has wget; then
		wget -q -O "$1" "$address/$1"
	else
		fail "install curl or wget first"
	fi || fail "could not download $1; check the address"
}

sha256() {
	if has sha256sum; then sha256sum "$1"; else shasum -a 256 "$1"; fi | cut -d ' ' -f 1
}

# fetch unpacks the checked archive into the current folder.
fetch() {
	download checksums.txt
	if [ -n "$key" ]; then
		has minisign || fail "install minisign first: it checks the signature"
		download checksums.txt.minisig
		minisign -Vq -P "$key" -m checksums.txt || fail "checksums.txt is not signed by that key, so nothing was installed"
	fi
	tr -d '\r' <checksums.txt | grep -E "^[0-9a-f]{64} [ *]hermes_[[:alnum:]_.+-]+_$platform\\.tar\\.gz\$" >entry ||
		fail "the release has no archive for $platform"
	[ "$(grep -c '' entry)" = 1 ] || fail "checksums.txt lists several versions; give the address of one release"
	archive=$(cut -c 67- entry)
	download "$archive"
	[ "$(sha256 "$archive")" = "$(cut -c 1-64 entry)" ] || fail "$archive does not match its checksum, so nothing was installed; try again"
	tar -xozf "$archive"
	version=$(./hermes --version) || fail "$archive does not run on this machine, so nothing was installed"
}

# place moves a file into bin/ in one step, and never writes through a link that is there.
place() {
	old=$prefix/bin/$1
	if [ "$(dd if="$old" bs=2 count=1 2>/dev/null)" = '#!' ]; then
		cp -PpR "$old" "$old.bak"
		echo "$old was a script, such as the Python Hermes's. It is kept as $1.bak."
	elif [ -f "$old" ] && [ ! -L "$old" ] && ! cmp -s "$1" "$old"; then
		ln -f "$old" "$old.previous" # for hermes update --rollback
	fi
	mv -f "$1" "$old"
}

main() {
	read_arguments "$@"
	find_platform
	# Not in /tmp, which may forbid running programs or be another file system.
	{ mkdir -p "$prefix/bin" && scratch=$(mktemp -d "$prefix/bin/.hermes-install-XXXXXX"); } ||
		fail "cannot write to $prefix/bin; choose another place with --prefix"
	trap 'cd / && rm -rf "$scratch"' EXIT
	trap 'exit 1' HUP INT TERM
	cd "$scratch"
	fetch
	for name in hermes-acp hermes-webui hermes-modal hermes; do
		[ ! -e "$name" ] || place "$name"
	done
	[ ! -d share ] || { mkdir -p "$prefix/share" && cp -R share/. "$prefix/share/"; }

	echo "Installed $version in $prefix/bin."
	[ -n "$key" ] || echo "The checksum held, but with no --key nothing shows who made the release."
	[ "$(command -v hermes)" = "$prefix/bin/hermes" ] || echo "Put $prefix/bin first on your PATH."
	echo "Next: hermes setup, or hermes migrate if you come from the Python Hermes."
}

main "$@"
