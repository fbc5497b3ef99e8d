GOLANGCI_LINT := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hermes-dev/golangci-lint-v2.15.0/golangci-lint
# -buildvcs puts the commit in --version, whatever GOFLAGS says.
BUILDFLAGS := -trimpath -buildvcs=auto -ldflags='-s -w'
TEMPL := go tool templ generate -include-version=false -path internal/surface/dashboard

.PHONY: generate build install install-modal cross try test test-backends lint bench interop docs fuzz soak

build:
	CGO_ENABLED=0 go build $(BUILDFLAGS) -o bin/hermes ./cmd/hermes

install:
	CGO_ENABLED=0 go install $(BUILDFLAGS) ./cmd/hermes

# The helper that terminal.backend: modal needs.
install-modal:
	CGO_ENABLED=0 go install $(BUILDFLAGS) -tags modal ./cmd/hermes-modal

# Compiles and links for the other systems of .goreleaser.yaml. Nothing runs these, so they are not optimised.
cross:
	set -e; for target in linux/arm64 darwin/amd64 darwin/arm64 windows/amd64; do echo $$target; \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} go build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o /dev/null ./cmd/hermes; done

try: build
	scripts/try.sh bin/hermes

# TESTFLAGS=-race also builds the binary under test with the race detector.
test:
	scripts/test-deps.sh
	go test $(TESTFLAGS) ./...

# The heavy tests, as root: Modal's SDK, the services' npm clients, and a Kubernetes cluster.
test-backends: $(GOLANGCI_LINT)
	scripts/test-deps.sh backends
	$(GOLANGCI_LINT) run --build-tags modal,clients ./cmd/hermes-modal/ ./internal/host/cloud/...
	go test $(TESTFLAGS) -tags modal,clients ./internal/host/cloud/modal ./internal/host/cloud/cloudtest
	go test $(TESTFLAGS) -exec $(CURDIR)/scripts/cluster.sh ./internal/host/cloud/kubernetes
	go test $(TESTFLAGS) -exec $(CURDIR)/scripts/cluster.sh -run TestCluster ./cmd/hermes

lint: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run
	go vet ./...
	$(TEMPL) -check

# The dashboard's *_templ.go files are committed, so that a build needs only Go.
generate:
	$(TEMPL)

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# PEER_HERMES and PEER_PICOCLAW name the peers' programs; ONLY is a regexp that picks figures by name.
bench: build
	go run ./bench -hermes bin/hermes -python-hermes '$(PEER_HERMES)' -picoclaw '$(PEER_PICOCLAW)' -only '$(ONLY)'

# Takes a home from the Python Hermes at PEER_HERMES to ours and back, where there is only loopback.
interop:
	@test -x '$(PEER_HERMES)' || { echo 'Name the Python Hermes: make interop PEER_HERMES=/path/to/venv/bin/hermes' >&2; exit 2; }
	go build -o /dev/null ./cmd/hermes
	go test ./cmd/hermes -count=1 -v -run '^TestInterop$$' -exec "unshare -rn sh -c 'ip link set lo up && exec \"\$$@\"' sh" -python-hermes '$(abspath $(PEER_HERMES))'

# Rewrites docs/reference from the code.
docs:
	go run ./scripts/manual

# Runs each fuzz target in turn. `make test` runs only their seeds.
FUZZTIME ?= 30s
fuzz:
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9]*' internal | while IFS=': ' read -r file _ name; do \
		go test "./$$(dirname "$$file")" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) || exit 1; done

# Holds a gateway under mixed load and faults, and fails if what it holds keeps growing.
SOAK ?= 30m
soak:
	go test ./cmd/hermes -count=1 -v -timeout 0 -run '^TestSoak$$' -soak $(SOAK)
