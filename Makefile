GOLANGCI_LINT_VERSION := v2.15.0
RUFF_VERSION := 0.16.9
MYPY_VERSION := 2.3.0

GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
PYTHON_LINTERS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/raysched/ruff-$(RUFF_VERSION)-mypy-$(MYPY_VERSION)
WITH_RAY := $(CURDIR)/integration/stockray/bin/with-ray

# Python outside integration/stockray is not test code, so its types are checked too.
TYPED_PYTHON = $(shell find . -name '*.py' -not -path './integration/stockray/*' -not -path './.*')

# The race detector needs cgo, which Go turns off where it finds no C compiler.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

# Property tests draw the same cases on every run; RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1

.PHONY: help build dist demo test test-browser test-ray soak bench lint generate

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/raysched
	go build -o bin/raysched ./cmd/raysched

dist: ## Build static binaries for Linux and macOS in dist/, with checksums
	rm -rf dist
	for platform in $(PLATFORMS); do \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath \
			-ldflags '-s -w -X main.version=$(VERSION)' -o dist/raysched-$$platform ./cmd/raysched || exit; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) raysched-* >SHA256SUMS

demo: build ## Schedule a workload on synthetic nodes, then explain and fix one that is stuck
	@examples/demo/run bin/raysched

test: ## Run the tests that need only Go
	go test $(RACE) ./...

test-browser: ## Test the page in Chromium, and the metrics, alerts and board in Prometheus
	go test -tags browser,prometheus -count=1 ./gcs/page ./gcs/metrics

# The tests run without a network, so everything is fetched and built first.
test-ray: build ## Install stock Ray and run the tests that need it; RUN=regexp picks some
	"$(WITH_RAY)" --install
	CASE_SLACK=3 RAYSCHED_BINARY="$(CURDIR)/bin/raysched" go test -tags ray -exec '"$(WITH_RAY)"' \
		-p 1 -parallel 2 -count=1 -v -timeout 20m -run '$(RUN)' ./integration/stockray/...

soak: ## Run the long tests of faults and of growth; SEED=n draws other real faults
	go test -count=1 -timeout 2h ./integration/faultsim -seeds 10000
	go test -count=1 -timeout 2h -v ./integration/faults -run Storm -faults 200 -seed $(or $(SEED),1)
	go test -count=1 -timeout 2h -v ./integration/faults -run LevelOff -tags soak

bench: build ## Measure raysched beside stock Ray; WORKLOADS=... picks some
	"$(WITH_RAY)" bin/raysched bench $(or $(WORKLOADS),suite) --runs 3 --duration 3s --warmup 1s

lint: $(GOLANGCI_LINT) $(PYTHON_LINTERS)/bin/ruff ## Check the Go and Python sources
	go vet -tags ray,soak,browser,prometheus ./...
	$(GOLANGCI_LINT) run ./...
	$(PYTHON_LINTERS)/bin/ruff check .
	$(PYTHON_LINTERS)/bin/ruff format --check .
	$(if $(TYPED_PYTHON),$(PYTHON_LINTERS)/bin/mypy $(TYPED_PYTHON))

generate: ## Regenerate the protocol code from the .proto files
	go generate ./...

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(PYTHON_LINTERS)/bin/ruff:
	micromamba create -y -q -p $(PYTHON_LINTERS) -c conda-forge python=3.11 ruff=$(RUFF_VERSION) mypy=$(MYPY_VERSION)
