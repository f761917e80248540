# Running under the AWS SAM CLI, with Docker: see docs/sam.md.
.PHONY: sam sam-invoke sam-sweep sam-down sam-up check-sam

SAM_DIR := localdev/sam
SAM_COMPOSE := docker compose --file $(SAM_DIR)/compose.yaml

# SAM hands its own AWS keys to the functions, so it gets those of the local S3.
SAM := env -u AWS_PROFILE -u AWS_SESSION_TOKEN AWS_ACCESS_KEY_ID=local AWS_SECRET_ACCESS_KEY=local \
	AWS_EC2_METADATA_DISABLED=true SAM_CLI_TELEMETRY=0 sam local
SAM_FLAGS = --template $(SAM_DIR)/template.yaml --docker-network werkbank --region us-east-1 \
	--parameter-overrides Architecture=$(subst amd64,x86_64,$(shell go env GOARCH))

sam: sam-up ## Run the API under SAM on 127.0.0.1:3000 (needs Docker and the SAM CLI)
	$(SAM) start-api $(SAM_FLAGS) --warm-containers LAZY

sam-invoke: sam-up ## Send FUNCTION=name its sample event, under SAM
	$(SAM) invoke $(or $(FUNCTION),$(error Name a function, as in: make sam-invoke FUNCTION=lease)) \
		$(SAM_FLAGS) --event $(SAM_DIR)/events/$(FUNCTION).json

sam-sweep: ## Sweep once under SAM, which runs no schedules
	@$(MAKE) --no-print-directory sam-invoke FUNCTION=sweep

sam-down: ## Stop SAM's MongoDB and S3; their data stays
	$(SAM_COMPOSE) down

sam-up:
	@command -v sam >/dev/null || { echo "This needs the AWS SAM CLI. \`make dev\` runs the same functions without it." >&2; exit 1; }
	@docker info >/dev/null 2>&1 || { echo "This needs a Docker engine. \`make dev\` runs the same functions without one." >&2; exit 1; }
	@for f in $(notdir $(patsubst %/main.go,%,$(wildcard functions/*/main.go))); do \
		GOOS=linux $(GO_BUILD) -o $(BUILD)/sam/$$f/bootstrap ./functions/$$f || exit; \
	done
	@GOOS=linux $(GO_BUILD) -o $(BUILD)/sam/werkbank-dev ./localdev/cmd/werkbank-dev
	$(SAM_COMPOSE) up --detach --wait

SAM_TRANSLATOR_VERSION := 1.108.0
COMPOSE_VERSION := 5.5.1
SAM_CHECKERS := $(CACHE)/tools/sam-translator-$(SAM_TRANSLATOR_VERSION)-compose-$(COMPOSE_VERSION)

check-sam: $(SAM_CHECKERS)/bin/docker-compose ## Validate the SAM template and the Compose files, without Docker
	$(NO_AWS) AWS_DEFAULT_REGION=us-east-1 $(SAM_CHECKERS)/bin/python $(SAM_DIR)/validate.py $(SAM_DIR)/template.yaml
	$< --file localdev/compose.yaml config --quiet
	$< --file $(SAM_DIR)/compose.yaml config --quiet

$(SAM_CHECKERS)/bin/docker-compose:
	$(call conda-install,$(SAM_CHECKERS),python=3.12 aws-sam-translator=$(SAM_TRANSLATOR_VERSION) pyyaml docker-compose=$(COMPOSE_VERSION))
