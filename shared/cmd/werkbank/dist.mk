# werkbank-dev finds the functions in ../libexec/werkbank, so bin/ and libexec/
# stay side by side, in an archive and under a prefix.
.PHONY: dist install

PREFIX ?= /usr/local
DIST_NAME = werkbank-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)
# A shell that is not bash leaves the ~ of PREFIX=~/.local as it is.
INSTALL_ROOT = $(DESTDIR)$(if $(filter ~/%,$(firstword $(PREFIX))),$(HOME)$(patsubst ~/%,/%,$(PREFIX)),$(PREFIX))

define install-into
install -d "$(1)/bin" "$(1)/libexec/werkbank"
install -m 755 "$(BUILD)/bin/werkbank" "$(BUILD)/bin/werkbank-dev" "$(1)/bin"
install -m 755 "$(BUILD)/libexec/werkbank/"* "$(1)/libexec/werkbank"
endef

install: build ## Install werkbank and werkbank-dev under PREFIX (/usr/local)
	@$(call install-into,$(INSTALL_ROOT))
	@echo "Installed werkbank and werkbank-dev in $(INSTALL_ROOT)/bin"

dist: build ## Pack the programs and the docs into an archive in .build/dist/
	@rm -rf "$(BUILD)/dist/$(DIST_NAME)"
	@$(call install-into,$(BUILD)/dist/$(DIST_NAME))
	@cp -R $(wildcard *.md) docs "$(BUILD)/dist/$(DIST_NAME)"
	@cd "$(BUILD)/dist" && tar -czf "$(DIST_NAME).tar.gz" "$(DIST_NAME)" && rm -rf "$(DIST_NAME)"
	@echo "$(BUILD)/dist/$(DIST_NAME).tar.gz"
