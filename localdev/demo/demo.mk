GOSEC_VERSION := v2.30.0
GOSEC := $(CACHE)/tools/gosec-$(GOSEC_VERSION)/gosec
GOTESTSUM_VERSION := v1.13.0
GOTESTSUM := $(CACHE)/tools/gotestsum-$(GOTESTSUM_VERSION)/gotestsum

.PHONY: demo-tools
demo-tools: $(GOSEC) $(GOTESTSUM)

demo: build demo-tools ## Scan a flawed project, gate its pull request, and test a PLC on a schedule; STAY=1 keeps it up
	@PATH="$(BUILD)/bin:$(dir $(GOSEC)):$(dir $(GOTESTSUM)):$$PATH" bash localdev/demo/demo.sh

$(GOSEC):
	GOBIN=$(@D) go install github.com/securego/gosec/v2/cmd/gosec@$(GOSEC_VERSION)

$(GOTESTSUM):
	GOBIN=$(@D) go install gotest.tools/gotestsum@$(GOTESTSUM_VERSION)
