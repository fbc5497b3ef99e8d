# The long-lived shell, for bash or any POSIX sh: a relay piped into a runner.
#
# The relay only ever waits for Hermes, so it can always stop a command, and it notices at
# once when Hermes is gone. The runner forks a subshell for each command, ahead of time.
#
# Standard output carries a command's output and then a marker. Standard error, moved to
# descriptor 7, carries reports; a command's processes do not have it, so nothing that they
# print is ever taken for shell state.
#
# Comments are dropped and the rest is joined into one line, so that line numbers in error
# messages are the command's own. Hence the semicolons.

_h_key=$_h_KEY _h_nl=$_h_NL _h_group= _h_running= _h_restore=;
unset _h_KEY _h_NL _h_SCRIPT;
exec 7>&2 2>/dev/null;
trap '' HUP INT QUIT TERM PIPE USR1 USR2;

# On `exit`, bash runs the trap while descriptor 7 is still closed, and saved as 10.
if [ -n "${BASH_VERSION-}" ]; then
	eval 'exec 10>&-; _h_save() { { _h_state >&7 || _h_state >&10; } 2>/dev/null; }';
else
	_h_save() { { _h_state >&7; } 2>/dev/null; };
fi;

_h_state() {
	{ set +eux; [ -z "${BASH_VERSION-}" ] || trap - DEBUG ERR RETURN; } >/dev/null;
	_h_saved=1 _h_flags=;
	[ -d "${PWD-/}" ] || _h_flags=gone;
	[ -n "${BASH_VERSION-}" ] || [ "${!:-0}" = 0 ] || ! kill -0 "$!" || _h_flags="$_h_flags strays";
	command printf '\000%s state %s%s' "$_h_key" "$_h_flags" "$_h_key";
	umask;
	command pwd;
	command printf %s "$_h_key";
	export -p;
	[ -z "${BASH_VERSION-}" ] || {
		for _h_name in "${!_OLD_VIRTUAL_@}"; do declare -p "$_h_name"; done;
		command printf %s "$_h_key";
		unset -f _h_state _h_save;
		declare -f;
	};
	command printf '%s\000' "$_h_key";
};

_h_signal() { [ -z "$_h_group" ] || kill -"$1" -"$_h_group"; };

# A group is forgotten as soon as it is empty: its number can be given to someone else.
# With an argument, a group of nothing but zombies is reported as empty too: in a container
# without an init, they stay.
_h_ping() {
	_h_signal 0 || _h_group=;
	_h_running= _h_busy=${_h_group#$$};
	if [ -n "$_h_busy" ] && [ $# = 1 ] && [ -r /proc/self/stat ]; then
		_h_busy=;
		for _h_stat in /proc/[0-9]*/stat; do
			read -r _h_stat <"$_h_stat" || continue;
			set -- ${_h_stat##*") "};
			[ "${3-}" != "$_h_group" ] || [ "$1" = Z ] || _h_busy=$3;
		done;
	fi;
	printf '\000%s pong %s\000' "$_h_key" "$_h_busy" >&7;
};

{
	while IFS= read -r _h_line; do
		case $_h_line in
		_h_group=* | _h_signal* | _h_ping*) eval "$_h_line" ;;
		*) printf '%s\n' "$_h_line" ;;
		esac;
	done;
	_h_signal HUP;
	_h_signal CONT;
	# Hermes never leaves in the middle of a command, unless it was killed.
	[ -z "$_h_running" ] || { sleep 1; _h_signal KILL; };
} | {
	unset -f _h_signal _h_ping;
	(_h_save);
	printf '\000%s\000' "$_h_key";

	# Only bash can give a command its own process group without a terminal. Elsewhere
	# commands share this shell's group.
	[ -z "${BASH_VERSION-}" ] || set -m;
	while IFS= read -r _h_line; do
		eval "$_h_line";
		(
			set +m;
			printf '\000%s ready %s\000' "$_h_key" "${BASH_VERSION:+${BASHPID:-$(exec sh -c 'echo $PPID')}}" >&7;
			eval "$_h_restore";
			TMOUT= IFS= command read -r _h_line || exit;
			trap - HUP INT QUIT TERM PIPE USR1 USR2;
			eval "$_h_line";
			exec </dev/null;
			_h_line=${OLDPWD:-$_h_dir};
			command cd "$_h_dir" || { printf '\000%s nodir \000' "$_h_key" >&7; exit; };
			OLDPWD=$_h_line;
			trap '{ [ -n "${_h_saved-}" ] || _h_save; } 2>/dev/null' EXIT;
			eval "$_h_command" 7>&- 2>&1;
			_h_code=$?;
			_h_save;
			exit "$_h_code";
		);
		_h_code=$?;
		printf '\000%s\000' "$_h_key";
		printf '\000%s done %s\000' "$_h_key" "$_h_code" >&7;
	done;
}
