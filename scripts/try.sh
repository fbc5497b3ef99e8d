#!/bin/sh
# Runs one real task: scripts/try.sh bin/hermes
#
# It uses the first of these that there is: the model in your Hermes home; a provider key in the
# environment, with MODEL=NAME; a small open model under llama.cpp, which it sets up in TRY_CACHE.
# TRY_API_MODE picks the wire to llama.cpp.
set -eu

hermes=${1:?usage: scripts/try.sh bin/hermes}
hermes=$(cd "$(dirname "$hermes")" && pwd)/$(basename "$hermes")
here=$(cd "$(dirname "$0")" && pwd)/try
cache=${TRY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hermes-try}
not_configured=78

say() { printf 'try: %s\n' "$*" >&2; }
fail() {
	say "$@"
	exit 1
}

scratch=$(mktemp -d)
server=
clean_up() {
	if [ -n "$server" ]; then
		kill "$server" 2>/dev/null || true
		wait "$server" 2>/dev/null || true
	fi
	rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 130' HUP INT TERM

# The number is new on each run, so only a real tool call can find it.
mkdir "$scratch/work"
number=$(($(od -An -N2 -tu2 /dev/urandom) % 9000 + 1000))
echo "The backup failed with error number $number." >"$scratch/work/backup.log"
task="Read the file backup.log and tell me the error number."

# ask runs hermes in the task's folder, shows the reply and leaves the exit status in $status.
ask() {
	status=0
	(cd "$scratch/work" && "$hermes" "$@") </dev/null >"$scratch/reply" || status=$?
	cat "$scratch/reply"
}

conclude() {
	[ "$status" -eq 0 ] || exit "$status"
	grep -q "$number" "$scratch/reply" || fail "the reply lacks the number in the file, which is $number."
	say "the model read the file and found the right number, $number."
	exit 0
}

set_config() { "$hermes" config set "$1" "$2" >/dev/null; }

scratch_home() {
	export HERMES_HOME="$scratch/$1"
	mkdir "$HERMES_HOME"
}

# python_with PACKAGES ARGUMENT... runs the cache's own Python, with PACKAGES installed.
python_with() {
	if ! "$cache/python/bin/python" -m pip --version >/dev/null 2>&1; then
		base=python3
		[ ! -x "$cache/llama/bin/python" ] || base=$cache/llama/bin/python
		"$base" -m venv "$cache/python" ||
			fail "install micromamba, or Python 3 with venv (apt install python3-venv), and run this again."
	fi
	# shellcheck disable=SC2086 # a list of packages
	"$cache/python/bin/python" -m pip install --quiet --disable-pip-version-check $1
	shift
	"$cache/python/bin/python" "$@"
}

install_llama() {
	llama=$(command -v llama-server || echo "$cache/llama/bin/llama-server")
	[ ! -x "$llama" ] || return 0
	say "installing llama.cpp from conda-forge into $cache/llama"
	rm -rf "$cache/llama"
	package='llama.cpp * cpu*'
	[ "$(uname)" != Darwin ] || package=llama.cpp
	if conda=$(command -v micromamba || command -v mamba || command -v conda); then
		"$conda" create --quiet --yes --prefix "$cache/llama" --override-channels --channel conda-forge "$package" python >&2
	else
		python_with py-rattler "$here/conda.py" "$cache/llama" "$package"
	fi
}

start_server() {
	port=$((20000 + $(od -An -N2 -tu2 /dev/urandom) % 10000))
	: >"$cache/server.log" # here, or the wait below may read the last run's log
	nice "$llama" --host 127.0.0.1 --port "$port" --ctx-size 8192 --parallel 1 --jinja "$@" >>"$cache/server.log" 2>&1 &
	server=$!
	waited=0
	until grep -q 'server is listening' "$cache/server.log"; do
		waited=$((waited + 1))
		if ! kill -0 "$server" 2>/dev/null || [ "$waited" -gt 300 ]; then
			fail "llama-server did not start; see $cache/server.log"
		fi
		sleep 1
	done
}

say "the task: $task"
config=$("$hermes" config path)
if [ -f "$config" ] || [ -f "$(dirname "$config")/.env" ]; then
	say "trying the model in $config"
	ask -z "$task" ${MODEL:+-m "$MODEL"}
	[ "$status" -eq "$not_configured" ] || conclude
fi

if [ -n "${MODEL:-}" ]; then
	say "trying $MODEL with the provider key in the environment"
	scratch_home keyed
	ask -z "$task" -m "$MODEL"
	[ "$status" -ne "$not_configured" ] || fail "MODEL needs a key beside it, such as OPENROUTER_API_KEY."
	conclude
fi

say "no model is set up, so a small local one will do. To use your own: OPENROUTER_API_KEY=KEY MODEL=NAME make try"
mkdir -p "$cache"
install_llama
if [ ! -f "$cache/qwen.gguf" ] && [ ! -f "$cache/smollm2.gguf" ]; then
	say "downloading a model of about 700 MB from Hugging Face into $cache"
	python_with 'gguf huggingface_hub' "$here/model.py" "$cache"
fi
if [ -f "$cache/qwen.gguf" ]; then
	model=Qwen3-0.6B max_tokens=2048
	start_server --model "$cache/qwen.gguf"
else
	model=SmolLM2-360M-Instruct max_tokens=64
	say "$model was not trained to call tools, so its chat template shows it two examples."
	start_server --model "$cache/smollm2.gguf" --chat-template-file "$here/smollm2.jinja" --temp 0
fi

scratch_home local
set_config model.default "$model"
set_config model.max_tokens "$max_tokens"
set_config model.base_url "http://127.0.0.1:$port/v1"
set_config model.api_mode "${TRY_API_MODE:-chat_completions}"
say "asking $model. A model this small gets read_file and no shell."
ask -z "$task" -t read_file
conclude
