# Runs the browser in "$@" with a profile that is removed when it ends. It ends when its input does, so
# nothing is left even if hermes is killed. Root runs it as nobody, where nobody can run it.
if [ "$(id -u)" = 0 ] && [ "${1#/snap/}" = "$1" ] && setpriv --reuid=65534 --regid=65534 --clear-groups test -x "$1" 2>/dev/null; then
	exec setpriv --reuid=65534 --regid=65534 --clear-groups sh -c "$HERMES_LAUNCH" sh "$@"
fi
dir=$(mktemp -d /tmp/hermes-browser.XXXXXX) || exit
HOME=$dir TMPDIR=$dir "$@" --user-data-dir="$dir/profile" 3<&0 4>&1 </dev/null >&2
rm -rf "$dir" 2>/dev/null || { sleep 1; rm -rf "$dir"; }
