# The warden tells the facts, answers for the container, and kills process groups on request.
# Its input ends when Hermes does, however that comes about, and then so do the groups it knows.
trap '' HUP INT TERM PIPE
release=$(. /etc/os-release 2>/dev/null && echo "$PRETTY_NAME") 2>/dev/null
read -r hostname </proc/sys/kernel/hostname
user=$(id -un 2>/dev/null) || user=$(id -u)
cache=/tmp
[ "${HOME:-/}" = / ] || [ ! -w "$HOME" ] || cache=$HOME/.cache
printf '%s\t' "$release" "$hostname" "$user" "${HOME:-/}" "$cache/hermes" "$(uname -m)"
echo

groups=' '
while read -r verb group; do
	case $verb in
	watch) groups="$groups$group " ;;
	forget) case $groups in *" $group "*) groups="${groups%% $group *} ${groups#* $group }" ;; esac ;;
	kill) kill -KILL "-$group" 2>/dev/null; echo ;;
	orphan) ! kill -0 "$group" 2>/dev/null || kill -KILL "-$group"; echo ;;
	ping) echo; pinged ;;
	esac
done
# The shells among them first get the time to stop their own commands.
[ "$groups" = ' ' ] || sleep 2
for group in $groups; do kill -KILL "-$group"; done
