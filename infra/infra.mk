# Deploying with CDK: see docs/deploy.md. CDK_ARGS goes to the CLI, as in
#   make deploy CDK_ARGS='-c stage=test'
.PHONY: synth diff deploy destroy bootstrap activate check-infra

CDK_VERSION := 2.1149.0
CDK_CLI := $(CACHE)/tools/aws-cdk-$(CDK_VERSION)/node_modules/.bin/cdk
CDK := CDK_DISABLE_CLI_TELEMETRY=true $(CDK_CLI) --no-notices

# A synth needs nothing from AWS, but the CLI would look for credentials and call STS.
NO_AWS := AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=none AWS_SECRET_ACCESS_KEY=none AWS_ENDPOINT_URL=http://127.0.0.1:9

# $(call conda-install,DIRECTORY,PACKAGES) installs from conda-forge.
CONDA = $(shell command -v micromamba || command -v mamba || command -v conda)
conda-install = $(or $(CONDA),$(error Install micromamba, mamba or conda, to fetch $(2))) \
	create --yes --quiet --override-channels --channel conda-forge --prefix $(1) $(2)

# CDK's library runs on Node.js, so its tests need it too.
ifeq ($(shell command -v node),)
NODE := $(CACHE)/tools/nodejs-24/bin/node
export PATH := $(PATH):$(dir $(NODE))
test: $(NODE)
$(NODE):
	$(call conda-install,$(CACHE)/tools/nodejs-24,nodejs=24)
endif

synth: $(CDK_CLI) ## Write the CloudFormation template to .build/cdk.out, offline
	$(NO_AWS) $(CDK) synth --quiet $(CDK_ARGS)

# The CLI runs the app to learn the region; activate=true spares it the other keys.
bootstrap: $(CDK_CLI) ## Prepare an AWS account and region for CDK, once
	$(CDK) bootstrap -c activate=true $(CDK_ARGS)

activate: bootstrap ## Prepare them for CDK and for Atlas, once
	$(CDK) deploy -c activate=true $(CDK_ARGS)

diff: $(CDK_CLI) ## Show what a deploy would change
	$(CDK) diff $(CDK_ARGS)

deploy: $(CDK_CLI) ## Deploy a stage to AWS
	$(CDK) deploy --outputs-file $(BUILD)/outputs.json $(CDK_ARGS)

destroy: $(CDK_CLI) ## Remove a stage, but not its data or secrets
	$(CDK) destroy $(CDK_ARGS)

check-synth = $(NO_AWS) $(CDK) synth --quiet --strict --output $(BUILD)/check-infra/$(1) -c region=eu-central-1 $(2)

check-infra: $(CDK_CLI) ## Synthesise every mode with the real CLI and binaries
	$(call check-synth,activation,-c activate=true)
	$(call check-synth,flex,-c database=flex -c atlasOrgId=0123456789abcdef01234567)
	$(call check-synth,dedicated,-c database=dedicated -c atlasOrgId=0123456789abcdef01234567)
	$(call check-synth,existing,-c database=existing -c mongodbUriSecretArn=arn:aws:secretsmanager:eu-central-1:111122223333:secret:uri-AbCdEf)

$(CDK_CLI): | $(NODE)
	npm install --silent --no-audit --no-fund --prefix $(CACHE)/tools/aws-cdk-$(CDK_VERSION) aws-cdk@$(CDK_VERSION)
