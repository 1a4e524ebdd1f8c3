GOLANGCI_VERSION := v2.15.0

# Tools and test clients live in the user's cache folder, so that their dependencies stay out of go.mod.
ifeq ($(shell uname -s),Darwin)
CACHE_DIR ?= $(HOME)/Library/Caches
else
CACHE_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)
endif
GOLANGCI_DIR := $(CACHE_DIR)/busbar/golangci-lint-$(GOLANGCI_VERSION)
PERL_DIR := $(CACHE_DIR)/busbar/perl
# Each set of requirements has its own environment, so that checkouts can differ.
VENV := $(CACHE_DIR)/busbar/python-$(firstword $(shell cksum < interop-tests/python/requirements.txt))
NODE_MODULES := interop-tests/javascript/node_modules/.package-lock.json

PYTHON_SETTINGS := interop-tests/python/pyproject.toml
PYTHON_EXAMPLES := examples/service-bus examples/stomp

# PKGS narrows lint and test-go to some Go packages, as in: make lint PKGS=./wal/...
PKGS ?= ./...

# $(call need,PROGRAM,WHY) stops with a plain message when PROGRAM is missing.
need = @command -v $(1) >/dev/null 2>&1 || { echo "$(1) is not on the PATH: $(2)" >&2; exit 1; }

.PHONY: build bench venv
.PHONY: test test-go test-java test-javascript test-python test-perl
.PHONY: lint lint-go lint-javascript lint-python
.PHONY: need-go need-cc need-java need-node need-python need-perl

build: need-go
	CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o bin/busbar ./cmd/busbar

# The toolchains come first, so that a missing one is reported at once.
test: need-cc need-java need-node need-python need-perl test-go test-java test-javascript test-python test-perl

test-go: need-go need-cc
	CGO_ENABLED=1 go test -race -count=1 $(PKGS)

test-java: need-java build
	mvn -B -f interop-tests/java/pom.xml verify "-Dbusbar.bin=$(CURDIR)/bin/busbar"

test-javascript: $(NODE_MODULES) build
	cd interop-tests/javascript && node --test --test-timeout=180000 --test-reporter=spec

# One of these tests has the JavaScript SDK at its other end.
test-python: venv $(NODE_MODULES) build
	"$(VENV)/bin/pytest" --quiet interop-tests/python

test-perl: need-perl build
	interop-tests/perl/install.sh "$(PERL_DIR)"
	perl "-I$(PERL_DIR)/usr/share/perl5" interop-tests/perl/stomp.t

lint: lint-go $(if $(filter ./...,$(PKGS)),lint-javascript lint-python)

lint-go: need-go
	test -x "$(GOLANGCI_DIR)/golangci-lint" || GOBIN="$(GOLANGCI_DIR)" CGO_ENABLED=0 \
		go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
	go vet $(PKGS)
	"$(GOLANGCI_DIR)/golangci-lint" run $(PKGS)

lint-javascript: $(NODE_MODULES)
	cd interop-tests/javascript && node_modules/.bin/eslint --max-warnings 0

lint-python: venv
	"$(VENV)/bin/ruff" check --no-cache --config $(PYTHON_SETTINGS) interop-tests/python $(PYTHON_EXAMPLES)
	"$(VENV)/bin/ruff" format --diff --no-cache --config $(PYTHON_SETTINGS) interop-tests/python $(PYTHON_EXAMPLES)
	"$(VENV)/bin/mypy" --cache-dir "$(VENV)/mypy-cache" --config-file $(PYTHON_SETTINGS) $(PYTHON_EXAMPLES)

$(NODE_MODULES): interop-tests/javascript/package-lock.json | need-node
	cd interop-tests/javascript && npm ci --no-audit --no-fund

venv: need-python
	test -f "$(VENV)/complete" || { python3 -m venv --clear "$(VENV)" && \
		"$(VENV)/bin/pip" install --quiet --no-deps -r interop-tests/python/requirements.txt && touch "$(VENV)/complete"; }

# BENCH holds the benchmark's arguments.
bench: build
	go run ./interop-tests/bench --python "$(VENV)/bin/python" $(BENCH)

need-go:
	$(call need,go,install Go 1.26 or later)

need-cc: need-go
	$(call need,$(firstword $(shell go env CC 2>/dev/null) cc),the race detector needs a C compiler such as gcc or clang)

need-java:
	$(call need,java,the Java interop tests need JDK 17 or later)
	$(call need,mvn,the Java interop tests need Apache Maven)

need-node:
	$(call need,node,the JavaScript and Python interop tests need Node.js 20.19 or later)
	$(call need,npm,the JavaScript and Python interop tests need npm)

need-python:
	$(call need,python3,the Python interop tests need Python 3.11 or later)
	@python3 -c 'import sys, ensurepip; assert sys.version_info >= (3, 11)' 2>/dev/null || \
		{ echo "the Python interop tests need python3 to be 3.11 or later, with venv (python3-venv on Debian)" >&2; exit 1; }

need-perl:
	$(call need,perl,the STOMP 1.0 interop tests need Perl 5.36 or later)

include packaging/dist.mk
include interop-tests/console/console.mk
include soak.mk
include interop-tests/soak/soak.mk
include interop-tests/cluster/cluster.mk
