#!/bin/sh
# Writes what a release holds besides the programs into a folder. share/ is laid out as under /usr.
set -eu
out=${1:?name the folder to write}
share=$out/share
mkdir -p "$out/links" "$share/hermes" "$share/man/man1" \
	"$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d"

export CGO_ENABLED=0 # with -trimpath, as in the release's own build, which then reuses the work
hermes=$out/links/hermes
go build -trimpath -o "$hermes" ./cmd/hermes
ln -sf hermes "$hermes-acp"
ln -sf hermes "$hermes-webui"

"$hermes" completion bash >"$share/bash-completion/completions/hermes"
"$hermes" completion zsh >"$share/zsh/site-functions/_hermes"
"$hermes" completion fish >"$share/fish/vendor_completions.d/hermes.fish"
"$hermes" completion powershell >"$share/hermes/completion.ps1"
"$hermes" config schema >"$share/hermes/config.schema.json"
go run -trimpath ./scripts/manual -man >"$share/man/man1/hermes.1"
gzip -9nf "$share/man/man1/hermes.1"

# The licences of what is compiled in ask for their notices to go with it.
for system in linux darwin windows; do
	GOOS=$system go list -deps -tags modal -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/...
done >"$out/modules"
{
	printf '==== htmx\n\n'
	cat internal/surface/dashboard/assets/htmx.LICENSE
	echo "Go $(go env GOROOT)" | sort -u - "$out/modules" | while read -r name dir; do
		printf '\n==== %s\n\n' "$name"
		find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
	done
} >"$out/NOTICES"
