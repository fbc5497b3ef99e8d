# Runs "$@" as an MCP server that cannot outlive hermes, even a hermes that is killed. This shell leads
# a process group of its own, which ends with the server, or two seconds after its input does.
trap : TERM
{
	trap '' TERM
	PATH=$PATH:/usr/bin:/bin:/run/current-system/sw/bin
	cat
	exec >&-
	sleep 1
	kill -TERM 0
	sleep 1
	kill -KILL 0
} 2>/dev/null | {
	trap : TERM
	(exec "$@")
	echo "[it exited with $?]" >&2
	kill -KILL 0
}
