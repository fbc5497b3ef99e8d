# Lists what the store holds of a project, and the files that are there now.
# Arguments: the largest size to save, how many named files follow, those, and then find's
# tests for what a whole snapshot leaves out, if one is wanted.
if [ ! -f "$store/HEAD" ]; then
	mkdir -p "$store" && git init -q --bare --template= || exit
fi
# These outrank a project's .gitattributes, so that bytes are stored as they are.
if [ ! -s "$store/info/attributes" ]; then
	mkdir -p "$store/info" "$store/indexes" "$store/projects" || exit
	echo '* -text -crlf -eol -filter -ident -working-tree-encoding' >"$store/info/attributes" || exit
fi
# What a killed snapshot left may name objects that are gone.
[ ! -e "$index.busy" ] || rm -f "$index" "$index.lock" "$index.busy" "$store/$ref.lock"
[ -f "$index" ] || ! git rev-parse -q --verify "$ref" >/dev/null || git read-tree "$ref" || exit
note() { section "$1"; [ ! -f "$2" ] || { IFS= read -r line <"$2"; printf '%s\000' "$line"; }; }
note used "$store/used-kb"
note pruned "$base/.last_prune"
section project
[ ! -f "$store/projects/$key.json" ] || { cat "$store/projects/$key.json"; printf '\000'; }
history "$key"

enter
section indexed
git ls-files -z || exit
section stale
git diff-files -z --name-only --ignore-submodules || exit

limit=$1 named=$2
shift 2
list() {
	find "$@" -type l -exec printf 'f%s\000' {} + -o -type f \( -size "+${limit}c" -exec printf 'l%s\000' {} + \
		-o -perm -004 -exec printf 'f%s\000' {} + -o -exec printf 'p%s\000' {} + \) 2>/dev/null
}
section files
while [ "$named" -gt 0 ]; do
	list "./$1" -prune
	named=$((named - 1))
	shift
done
[ $# = 0 ] || list . \( "$@" \) -prune -o || section unlisted
