# Comes before every script. $1 is the checkpoints folder; $2, if not blank, a project's key
# and $3 its directory. The environment holds nothing of the user's but PATH.
base=$1 key=$2 dir=$3 store=$1/store
shift 3
ref=refs/hermes/$key index=$store/indexes/$key
umask 077
export GIT_DIR="$store" GIT_INDEX_FILE="$index" GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1 LC_ALL=C
export GIT_AUTHOR_NAME=Hermes GIT_AUTHOR_EMAIL=hermes@localhost GIT_COMMITTER_NAME=Hermes GIT_COMMITTER_EMAIL=hermes@localhost

command -v git >/dev/null || exit 127
git() {
	command git -c core.hooksPath=/dev/null -c core.fsmonitor= -c core.ignoreCase=false -c core.protectNTFS=false \
		-c core.fileMode=true -c core.symlinks=true -c core.logAllRefUpdates=false -c commit.gpgSign=false "$@"
}

enter() {
	cd "$dir" || exit
	[ "$(pwd -P)" = "$dir" ] || { echo "$dir has become a symlink" >&2; exit 1; }
	export GIT_WORK_TREE="$dir"
}

# Output is records that end in NUL. This one names the section that those after it belong to.
section() { printf '/%s\000' "$1"; }

history() {
	section "log$1"
	[ ! -f "$store/HEAD" ] || git log -z --ignore-missing --format='%H %T %ct %B' "refs/hermes/$1" -- || exit
}

section start
