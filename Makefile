VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
DEMO_FOR ?= 0s

# go-nvml's header warns of every deprecated function that it declares.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

# The linter caches findings with their paths. Another checkout's would escape this one's nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

ldflags = -s -w -funcalign=16 -X github.com/outvane/outvane/internal/version.Version=$(VERSION)
programs := $(patsubst cmd/%/,bin/%,$(wildcard cmd/*/))
sources := $(filter-out bin dist,$(wildcard *))
generators := "$(CURDIR)/.tools/bin/controller-gen" paths=./api/... object crd:allowDangerousTypes=true output:crd:dir=configs/crds && \
	cp configs/crds/*.yaml configs/helm/outvane/definitions/ && \
	"$(CURDIR)/.tools/bin/templ" generate -log-level warn -path bridge/internal/console/pages && go generate ./...

.PHONY: help demo test test-race test-slow test-browser test-packages screenshot soak bench lint check-generated generate build dist tools clean $(programs)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' Makefile

# Not `go run`, which would leave the demo running if it were sent SIGTERM.
demo: ## Run the whole system on this machine until Ctrl-C, or for DEMO_FOR=20s
	@scripts/tools.sh servers
	CGO_ENABLED=0 go build -o .tools/build/demo ./internal/dev/demo
	@exec .tools/build/demo --for $(DEMO_FOR)

# The end-to-end tests mostly wait, so they start first and the others fill the cores.
# No cached results: Go cannot see that a test depends on the programs that it builds.
test: tools ## Run the tests, against real servers
	go test -vet=off -count=1 -timeout 20m -p 3 ./e2e ./...

# The end-to-end tests run the programs as they ship, where the detector would see nothing.
test-race: tools ## Run the packages' own tests with the race detector
	go test -race -vet=off -count=1 -timeout 20m -p 3 $$(go list ./... | grep -v /e2e)

test-slow: tools ## Run the tests that need minutes of real time
	go test -tags slow -run Slow -count=1 -timeout 40m ./e2e

test-browser: ## Drive the console in Chromium, against real agents
	@scripts/tools.sh servers browser
	go test -tags browser -skip Screenshot -count=1 -timeout 10m ./e2e/browser

screenshot: ## Take the README's picture of the console, from the demo
	@scripts/tools.sh servers browser
	CGO_ENABLED=0 go build -o .tools/build/demo ./internal/dev/demo
	go test -tags browser -run Screenshot -count=1 -timeout 10m ./e2e/browser

test-packages: ## As root: test the packages under systemd, and the ARM builds under qemu-user
	@scripts/tools.sh servers nfpm compilers debian
	go test -tags packages -count=1 -timeout 45m ./e2e/packages

soak: tools ## Run the long fault tests
	go test -tags soak -run Soak -count=1 -timeout 2h -v ./e2e

bench: tools ## Print the tables of docs/internals/performance.md; PARTS="metered history agent bridge rollout growth links" picks among them
	@scripts/tools.sh peers nats
	go run ./internal/dev/bench $(PARTS)

lint: check-generated ## Check formatting, vet, lint rules and generated files
	@scripts/tools.sh lint
	@unformatted=$$(gofmt -l */) && [ -z "$$unformatted" ] || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	go build ./...
	go vet -tags soak,slow,packages,browser ./...
	.tools/bin/golangci-lint run --build-tags soak,slow,packages,browser

# It generates in a copy, so that a check changes nothing.
check-generated:
	@scripts/tools.sh generate
	@copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && cp -R $(sources) "$$copy" && (cd "$$copy" && $(generators)) && \
	for path in $(sources); do \
		diff -ru $$path "$$copy/$$path" || { echo "the generated files are out of date: run make generate"; exit 1; }; \
	done

generate: ## Write the CRDs, the deep copies, the console's templates, and all that follows from the tables of readings, conditions and kinds
	@scripts/tools.sh generate
	$(generators)

build: $(programs) ## Build every program into bin/

# Only the NVIDIA helper needs cgo. The others are static.
$(programs): bin/%:
	CGO_ENABLED=$(if $(filter outvane-nvml,$*),1,0) go build -trimpath -ldflags '$(ldflags)' -o $@ ./cmd/$*

dist: ## Build packages and tarballs into dist/; ARCHS=arm64 PROGRAMS=outvane-agent builds fewer
	scripts/dist.sh

tools: ## Fetch the servers that tests need into .tools/
	@scripts/tools.sh servers prometheus victoria alertmanager helm

clean: ## Remove what was built, but keep the fetched servers
	rm -rf bin dist .tools/build
