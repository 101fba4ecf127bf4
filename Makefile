# `make help` lists the targets.

PREFIX ?= /usr/local
DESTDIR ?=
ARCHS ?= amd64 arm64
VERSION ?= $(shell scripts/version.sh)

# sudo drops Go's usual folder from PATH.
export PATH := $(PATH):/usr/local/go/bin
export CGO_ENABLED := 0
# The linter caches findings with their paths, so a cache must not outlive its checkout.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint

GOLANGCI_LINT_VERSION := v2.12.2
NFPM_VERSION := v2.48.0
TOOLS := $(CURDIR)/.cache/tools
GOLANGCI_LINT ?= .cache/tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
NFPM ?= .cache/tools/nfpm-$(NFPM_VERSION)/nfpm

# An agent's memory is half the binary's pages, and inlining the dashboard's elements would only add to them.
GO_BUILD = go build -trimpath -buildvcs=false -gcflags=ejd/pkg/web=-l -ldflags '-s -w -X main.linkedVersion=$(VERSION)'
WRITE_MANUAL = go run -trimpath -buildvcs=false -tags manual -ldflags '-X main.linkedVersion=$(VERSION)' ./cmd/ejd
PACKAGES ?= ./...
DIST ?= dist

.PHONY: build run test lint linter demo chaos bench manual install package test-systemd test-mounts clean help go

build: go ## Build bin/ejd
	$(GO_BUILD) -o bin/ejd ./cmd/ejd

run: build ## Run the sample jobs on the embedded registry
	@exec scripts/run-samples.sh

test: go ## Run the tests, after installing the servers that they start (PACKAGES)
	@scripts/require.sh zookeeper postgresql chromium promtool
	go test -count=1 -timeout 12m $(PACKAGES)

lint: linter ## Run the linters (PACKAGES)
	$(GOLANGCI_LINT) run --build-tags mounts $(PACKAGES)
	go vet -tags manual ./cmd/ejd

linter: $(GOLANGCI_LINT)

demo: build ## Run ZooKeeper and three agents on loopback
	@scripts/require.sh zookeeper
	go build -buildvcs=false -o .cache/demo ./internal/demo
	@exec .cache/demo

chaos: build ## Check the promises under random faults (DURATION, FAULTS, SEED)
	@scripts/require.sh zookeeper
	go run ./test/chaos $(if $(DURATION),-duration $(DURATION)) $(if $(FAULTS),-faults $(FAULTS)) $(if $(SEED),-seed $(SEED))

bench: build ## Measure ejd beside the machine's floor (BENCH)
	@scripts/require.sh zookeeper
	EJD_BINARY=$(CURDIR)/bin/ejd go run ./test/bench $(BENCH)

manual: go ## Write manual pages and shell completions to .cache/share
	rm -rf .cache/share
	$(WRITE_MANUAL) .cache/share

# It builds outside the checkout, where sudo would leave folders that only root can write.
install: go ## Install ejd, its unit, manual and completions (PREFIX, DESTDIR)
	set -e; built=$$(mktemp -d); trap 'rm -rf "$$built"' EXIT; \
		$(GO_BUILD) -o "$$built/ejd" ./cmd/ejd; \
		$(WRITE_MANUAL) "$$built/share"; \
		scripts/install.sh "$$built/ejd" "$$built/share" "$(PREFIX)" "$(DESTDIR)"

package: manual $(NFPM) ## Build a .deb, an .rpm and a tarball in dist (ARCHS, VERSION)
	set -e; for arch in $(ARCHS); do \
		GOOS=linux GOARCH=$$arch $(GO_BUILD) -o .cache/$$arch/ejd ./cmd/ejd; \
		scripts/package.sh $(NFPM) .cache/$$arch/ejd .cache/share $$arch '$(VERSION)' "$(DIST)"; \
	done

test-systemd: go ## Install, upgrade and remove the .deb and the .rpm under a real systemd, in a container
	@scripts/require.sh debootstrap systemd-nspawn
	rm -rf .cache/test-systemd
	set -e; for version in 0.0.1 0.0.2; do \
		$(MAKE) package ARCHS=$$(go env GOHOSTARCH) VERSION=$$version DIST=.cache/test-systemd; \
	done
	packaging/test/boot.sh .cache/test-systemd deb
	packaging/test/boot.sh .cache/test-systemd rpm

test-mounts: go ## Try jobs on a hung mount, in a mount namespace (needs root and /dev/fuse)
	@scripts/require.sh zookeeper
	unshare --mount go test -count=1 -tags mounts -run Mount ./test/e2e

clean: ## Remove what was built, and the state of `make run`
	rm -rf bin dist .cache

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

go:
	@command -v go >/dev/null || { echo 'ejd needs Go 1.26 or later: install it from https://go.dev/dl/' >&2; exit 1; }

.cache/tools/golangci-lint-%/golangci-lint: | go
	GOBIN="$(TOOLS)/golangci-lint-$*" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*

.cache/tools/nfpm-%/nfpm: | go
	GOBIN="$(TOOLS)/nfpm-$*" go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$*
