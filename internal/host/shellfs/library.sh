# What the requests call. Every path is absolute, so none is taken for an option.
# Tests and loops are built into the shell: only what they cannot do costs a process.
LC_ALL=C
export LC_ALL
unset CDPATH IFS QUOTING_STYLE POSIXLY_CORRECT

fail() { echo ": $1"; return 1; }

# The mode in hex, size, time, owner, group and link count.
if stat -c %f / >/dev/null 2>&1; then
	describe() { stat -c '%f %s %Y %u %g %h' "$@"; }
else
	describe() { stat -f '%Xp %z %m %u %g %l' "$@"; }
fi

# describe, and then a word if the file has an ACL or extended attributes.
inode() {
	describe -L "$1" || return
	case $(ls -ldL "$1") in ??????????[+@]*) echo marked ;; esac
	if command -v getfattr >/dev/null; then
		getfattr -m - "$1" 2>/dev/null | grep -v -e '^#' -e '^$' -e '^security.selinux$'
	fi
	return 0
}

# The position of the first argument that is a symlink, and its target.
firstlink() {
	n=0
	for name; do
		if [ -L "$name" ]; then
			printf '%s ' "$n"
			readlink "$name"
			return
		fi
		n=$((n + 1))
	done
}

# A letter for the type and then the name, for each entry. $1 ends in a slash.
list() {
	[ -d "$1." ] && [ -r "$1" ] || { ls "$1." >/dev/null && fail 'permission denied'; return 1; }
	n=$1
	for name in "$n"* "$n".[!.]* "$n"..?*; do
		if [ -L "$name" ]; then kind=L
		elif [ -f "$name" ]; then kind=f
		elif [ -d "$name" ]; then kind=d
		elif [ -p "$name" ]; then kind=p
		elif [ -S "$name" ]; then kind=S
		elif [ -c "$name" ]; then kind=c
		elif [ -b "$name" ]; then kind=b
		else continue
		fi
		printf '%s%s\000' "$kind" "${name##*/}"
	done
}

# Opening anything else could block.
regular() {
	[ ! -f "$1" ] || return 0
	[ ! -d "$1" ] || { fail 'is a directory'; return; }
	describe -L "$1" >/dev/null && fail 'not a regular file'
}

# dd with its counts left out. It is only for what can safely be done twice.
quietdd() { dd "$@" 2>/dev/null || { dd "$@" >/dev/null; return 1; }; }

# blocks FILE SIZE SKIP COUNT. A file of no size may be a stream that gives short reads.
blocks() {
	if [ -s "$1" ]; then
		quietdd if="$1" bs="$2" skip="$3" count="$4"
	elif [ "$3" = 0 ]; then
		head -c $(($2 * $4)) "$1"
	else
		true <"$1" && tail -c +$(($2 * $3 + 1)) "$1" 2>/dev/null | head -c $(($2 * $4))
	fi
}

# peek FILE SIZE: a plus and the first block, unless reading might never end.
peek() {
	regular "$1" || return
	[ -s "$1" ] || { true <"$1"; return; }
	printf +
	blocks "$1" "$2" 0 1
}

absent() { [ ! -e "$1" ] && [ ! -L "$1" ] || fail 'file exists'; }

# create FILE UMASK
create() { (umask "$2"; set -C; true >"$1"); }

remove() { if [ -d "$1" ] && [ ! -L "$1" ]; then rmdir "$1"; else rm "$1"; fi; }

# mv would put the file inside a directory, or inside what a link points to.
rename() {
	if [ -d "$2" ]; then
		[ -L "$2" ] || { fail 'file exists'; return; }
		describe "$1" >/dev/null && rm "$2" || return
	fi
	mv -f "$1" "$2"
}

umask
