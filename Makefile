VERSION ?= $(shell git describe --tags --dirty 2>/dev/null || echo dev)
COMMIT ?= $(shell git rev-parse --short HEAD 2>/dev/null)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
REPO ?= .
# Further flags for `go test`, such as TESTFLAGS='-run Attach -v'.
TESTFLAGS ?=
# The packages of `make test`.
PACKAGES ?= ./...
BENCH ?= .
KILLS ?= 1000
SCALE ?= 5000
export REPO
# With the same flags everywhere, the tests, the linters and the packages share what Go has compiled.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath
export CGO_ENABLED := 0

.PHONY: build unit race test test-run test-engines test-cluster soak bench bench-cluster lint cross docs docs-check dist try

build:
	go build -ldflags "-X main.version=$(VERSION) -X main.commit=$(COMMIT)" -o bin/foundry ./cmd/foundry
	GOOS=linux go build -o bin/foundry-relay-linux-$(shell go env GOARCH) ./cmd/foundry-relay

# Many tests wait for git or for a socket, so more packages run at once than there are cores.
unit:
	GOGC=400 go test -p 4 -vet=off $(TESTFLAGS) ./...

race:
	CGO_ENABLED=1 go test -p 4 -race $(TESTFLAGS) ./...

# The engine's namespace has no network, so the downloads come first.
test:
	go mod download
	scripts/tools git-lfs claude codex gemini opencode devcontainer srt gh docker-compose tmux sshd rsync gpg zsh fish recent-git micromamba-package yarn yarn-berry pnpm pip-wheel busybox docker-registry >/dev/null
	scripts/released >/dev/null
	scripts/with-engine go test -tags acceptance -count=1 -parallel 4 -timeout 45m $(TESTFLAGS) $(PACKAGES)

# The tests of `foundry run` that need no engine. They also start on macOS.
test-run:
	go test $(TESTFLAGS) ./internal/confine/...
	go test -tags acceptance -count=1 -run '^TestRun' $(TESTFLAGS) ./acceptance -no-engine

# ENGINES='podman gvisor' picks some of them.
test-engines:
	scripts/test-engines $(ENGINES)

test-cluster:
	scripts/test-cluster $(TESTFLAGS)

# Cuts random commands short, KILLS times or for as long as FOR says, such as 30m. SEED repeats a run's choices.
soak:
	go mod download
	scripts/with-engine go test -tags acceptance -count=1 -parallel 2 -timeout 0 -v -run '^TestSoak$$' ./acceptance \
		-soak.kills=$(KILLS) -soak.for=$(or $(FOR),0) -soak.seed=$(or $(SEED),0)

# BENCH=Run picks benchmarks by name. Each does its own rounds, so go runs it once.
bench:
	go mod download
	scripts/tools codex devcontainer srt docker-compose mitmdump npm-project >/dev/null
	scripts/with-engine go test -tags acceptance -timeout 60m -run '^$$' -bench '$(BENCH)' -benchtime 1x ./acceptance

# Makes, lists and removes the objects of SCALE sandboxes. It leaves the cluster running.
bench-cluster:
	go mod download
	scripts/tools time >/dev/null
	scripts/with-cluster go test -tags acceptance -timeout 30m -run '^$$' -bench ClusterScale -benchtime 1x \
		./acceptance -cluster -scale $(SCALE)

# The second pass is for the one package in which the faults tag swaps files.
lint:
	bin=$$(scripts/tools golangci-lint) && \
		"$$bin/golangci-lint" run --allow-serial-runners ./... && \
		"$$bin/golangci-lint" run --allow-serial-runners --build-tags faults ./internal/crashpoint
	go vet -tags acceptance ./...
	go vet -tags faults ./internal/crashpoint

# Nothing runs these builds, so they aren't optimised.
cross:
	GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' ./...
	GOOS=darwin GOARCH=arm64 go test -c -o /dev/null -vet=off -gcflags='all=-N -l -dwarf=false' -tags acceptance \
		./acceptance ./internal/confine/...
	GOOS=linux GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' ./...

docs:
	go test ./internal/config -update
	scripts/docs

# The tests of internal/config check the pages that it writes.
docs-check:
	scripts/docs --check

dist:
	scripts/dist "$(VERSION)" "$(COMMIT)" $(PLATFORMS)

try: build
	@scripts/try "$$REPO"
