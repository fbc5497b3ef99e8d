# Runs $2 in a session of its own, and reports on it in lines that pass any channel whole:
#   @r        input may be sent
#   @oDATA    standard output, in base64; with no data, its end
#   @eDATA    the same for standard error
#   @xCODE    the exit code, which comes at once even if a child holds the streams open
# With $1 "client", standard input and output are left as they are, and the lines go to standard
# error. With "relay", all goes to standard output, and input comes as a line with a size and then
# that much base64; the size 0 ends it.
[ "$1" = client ] || exec 2>&1
for program in base64 dd head setsid; do
	command -v $program >/dev/null || { echo "the image lacks the program $program" >&2; exit 127; }
done
frames() {
	while data=$(dd bs=65536 count=1 2>/dev/null | base64 -w 1000) && [ -n "$data" ]; do
		for line in $data; do echo "@$1$line"; done
	done >&2
	echo "@$1" >&2
}
run() {
	(exec setsid /bin/sh -c "$1" 2>&3 3>&- 4>&-)
	echo "@x$?" >&2
}
if [ "$1" = client ]; then
	{ run "$2" 3>&1 >&4 | frames e 4>&-; } 4>&1
	exit
fi
echo @r
while read -r size && [ "$size" != 0 ]; do
	dd bs="$size" count=1 iflag=fullblock 2>/dev/null | base64 -d 2>/dev/null || exec cat >/dev/null
done | { run "$2" | frames o 3>&-; } 3>&1 | frames e
