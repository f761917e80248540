# `make` alone prints the targets.
.DEFAULT_GOAL := help
.PHONY: help build dev demo test test-quick lint check-pipelines generate verify clean

BUILD := $(CURDIR)/.build
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/werkbank

# Tools are pinned here, so that they stay out of go.mod.
GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT := $(CACHE)/tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
ACTIONLINT_VERSION := 1.7.12
ACTIONLINT := $(CACHE)/tools/actionlint-$(ACTIONLINT_VERSION)/bin/actionlint
CHECK_JSONSCHEMA_VERSION := 0.35.0
CHECK_JSONSCHEMA := $(CACHE)/tools/check-jsonschema-$(CHECK_JSONSCHEMA_VERSION)/bin/check-jsonschema

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
BUILD_FLAGS := $(shell cat infra/gobuild/flags.txt)
GO_BUILD := CGO_ENABLED=0 go build $(patsubst -ldflags=%,-ldflags='% -X main.version=$(VERSION)',$(BUILD_FLAGS))

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build werkbank, werkbank-dev and the functions into .build/
	@$(GO_BUILD) -o $(BUILD)/libexec/werkbank/ ./functions/...
	@$(GO_BUILD) -o $(BUILD)/bin/ ./localdev/cmd/werkbank-dev ./shared/cmd/werkbank

dev: build ## Run the whole stack on 127.0.0.1:8080
	@$(BUILD)/bin/werkbank-dev

# The race detector would add many minutes to these: the stack has no goroutines, and the
# long tests drive code that the other packages' tests run with it.
NO_RACE := ./infra/... ./localdev/tests/...
# The fault run goes alone. Its dozens of busy processes would make another package's MongoDB miss its deadlines.
ALONE := ./localdev/tests/faults

# The packages that the first patterns name, without those of the second.
except = $$(go list $(1) | grep -vxF "$$(go list $(2))")

test: ## Run every test against a real MongoDB, most with the race detector
	CGO_ENABLED=1 go test -race -vet=off -timeout 40m $(call except,./...,$(NO_RACE))
	go test -vet=off -timeout 40m $(call except,$(NO_RACE),$(ALONE))
	go test -vet=off -timeout 40m $(ALONE)

test-quick: ## Test the core of shared/ in under a minute, without the race detector
	go test -skip 'Hundred|Thousand' ./localdev/openapi \
		$$(go list ./shared/... | grep -vE '/shared/(cmd|server/(dispatch|results|sweep))(/|$$)')

# The linter's cache has the paths of files, so in a shared one it would report on another checkout's.
lint: $(GOLANGCI_LINT) ## Type-check and lint all Go code with golangci-lint, which includes go vet
	GOLANGCI_LINT_CACHE=$(BUILD)/lint-cache $(GOLANGCI_LINT) run

# check-jsonschema comes with a copy of the schema that GitLab publishes.
check-pipelines: $(ACTIONLINT) $(CHECK_JSONSCHEMA) ## Lint the GitHub workflow and the GitLab job in docs/pipelines/
	$(ACTIONLINT) docs/pipelines/github.yml
	$(CHECK_JSONSCHEMA) --builtin-schema vendor.gitlab-ci docs/pipelines/gitlab.yml

generate: ## Write the generated files again
	go generate ./...

verify: ## Check that go.mod is current (tests check the generated files)
	go mod tidy -diff

clean: ## Remove .build/ (the data of `make dev` stays, in .werkbank/)
	rm -rf $(BUILD)

$(GOLANGCI_LINT):
	$(call conda-install,$(abspath $(@D)/..),golangci-lint=$(GOLANGCI_LINT_VERSION))

$(ACTIONLINT):
	$(call conda-install,$(abspath $(@D)/..),actionlint=$(ACTIONLINT_VERSION))

$(CHECK_JSONSCHEMA):
	$(call conda-install,$(abspath $(@D)/..),check-jsonschema=$(CHECK_JSONSCHEMA_VERSION))

# Further targets live beside what they run.
include infra/*.mk functions/*/*.mk localdev/*/*.mk localdev/tests/*/*.mk shared/cmd/werkbank/*.mk
