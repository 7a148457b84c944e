VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
DEMO_FOR ?= 0s

# go-nvml's header warns of every deprecated function that it declares.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

ldflags = -s -w -funcalign=16 -X github.com/outvane/outvane/internal/version.Version=$(VERSION)
programs := $(patsubst cmd/%/,bin/%,$(wildcard cmd/*/))
controller_gen := .tools/bin/controller-gen paths=./api/... object crd:allowDangerousTypes=true

.PHONY: help demo test test-slow test-packages soak bench lint check-generated generate build dist tools clean $(programs)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' Makefile

# Not `go run`, which would leave the demo running if it were sent SIGTERM.
demo: ## Run the whole system on this machine until Ctrl-C, or for DEMO_FOR=20s
	@scripts/tools.sh servers
	@scripts/tools.sh prometheus || echo "The demo runs without history."
	CGO_ENABLED=0 go build -o .tools/build/demo ./internal/dev/demo
	@exec .tools/build/demo --for $(DEMO_FOR)

# The end-to-end tests mostly wait, so they start first and the others fill the cores.
# No cached results: Go cannot see that a test depends on the programs that it builds.
test: tools ## Run every test, with the race detector, against real servers
	go test -race -count=1 -timeout 20m -p 3 ./e2e ./...

test-slow: tools ## Run the tests that need minutes of real time
	go test -tags slow -run Slow -count=1 -timeout 30m ./e2e

test-packages: ## As root: test the packages under systemd, and the ARM builds under qemu-user
	@scripts/tools.sh servers nfpm compilers debian
	go test -tags packages -count=1 -timeout 45m ./e2e/packages

soak: tools ## Run the long fault tests
	go test -tags soak -run Soak -count=1 -timeout 2h -v ./e2e

bench: tools ## Print the tables of docs/performance.md; PARTS="agent metered bridge" picks among them
	@scripts/tools.sh peers nats
	go run ./internal/dev/bench $(PARTS)

lint: check-generated ## Check formatting, vet, lint rules and generated files
	@scripts/tools.sh lint
	@unformatted=$$(gofmt -l */) && [ -z "$$unformatted" ] || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	go build ./...
	go vet -tags soak,slow,packages ./...
	.tools/bin/golangci-lint run --build-tags soak,slow,packages

check-generated:
	@scripts/tools.sh generate
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
	$(controller_gen) output:object:dir="$$fresh" output:crd:dir="$$fresh/crds" && \
	diff -u api/v1alpha1/zz_generated.deepcopy.go "$$fresh/zz_generated.deepcopy.go" && \
	diff -ru configs/crds "$$fresh/crds" || { echo "the generated files are out of date: run make generate"; exit 1; }

generate: ## Write the CRDs and deep copies from the types in api/
	@scripts/tools.sh generate
	$(controller_gen) output:crd:dir=configs/crds
	cp configs/crds/*.yaml configs/helm/outvane/definitions/

build: $(programs) ## Build every program into bin/

# Only the NVIDIA helper needs cgo. The others are static.
$(programs): bin/%:
	CGO_ENABLED=$(if $(filter outvane-nvml,$*),1,0) go build -trimpath -ldflags '$(ldflags)' -o $@ ./cmd/$*

dist: ## Build packages and tarballs into dist/; ARCHS=arm64 PROGRAMS=outvane-agent builds fewer
	scripts/dist.sh

tools: ## Fetch the servers that tests need into .tools/
	@scripts/tools.sh servers prometheus victoria $(if $(wildcard configs/helm),helm)

clean: ## Remove what was built, but keep the fetched servers
	rm -rf bin dist .tools/build
