.PHONY: install uninstall dist deb static image

PREFIX ?= /usr/local
VERSION = $(shell sed -n 's/.*WEFT_VERSION "\(.*\)"/\1/p' include/base/version.h)

ROOT = $(DESTDIR)$(PREFIX)
PAGES = $(notdir $(wildcard man/*.1))
BASH_COMPLETIONS = $(ROOT)/share/bash-completion/completions
# Debian's zsh looks for a package's completions in a folder of its own.
ZSH_FOLDER = $(if $(and $(filter /usr,$(PREFIX)),$(wildcard /etc/debian_version)),vendor-completions,site-functions)

# `make deps run` starts on a bare system: it compiles nothing before the packages are there, then
# uses every CPU, and installs the tests' tools only if a goal may need them.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
MAKEFLAGS += -j$(shell nproc)
$(GENERATOR_OBJECTS) $(PROGRAMS) $(BUILD)/libraries-checked $(BUILD)/static/NOTICES: | deps
OTHER_GOALS := $(filter-out deps,$(MAKECMDGOALS))
deps: export WEFT_BUILD_ONLY := $(if $(filter-out all run install deb static image,$(OTHER_GOALS)),,$(OTHER_GOALS))
endif

# Nothing is ever installed under the name perf or strace. A perf built from source has a link named
# trace too, which is left alone.
TRACE_IS_PERF = [ "$(ROOT)/bin/trace" -ef "$(ROOT)/bin/perf" ]

install: all
	install -D -m 755 $(BUILD)/weft "$(ROOT)/bin/weft"
	if $(TRACE_IS_PERF); then echo "$(ROOT)/bin/trace belongs to perf and stays; use 'weft trace'" >&2; \
		else ln -f "$(ROOT)/bin/weft" "$(ROOT)/bin/trace"; fi
	install -D -m 644 -t "$(ROOT)/share/man/man1" $(PAGES:%=man/%)
	install -D -m 644 -t "$(ROOT)/share/doc/weft" README.md CHANGELOG.md \
		CONTRIBUTING.md LICENSE
	install -D -m 644 -t "$(ROOT)/share/doc/weft/docs" docs/*
	for page in beautifiers/README.md tests/guest/README.md tests/differential/known.ini; do \
		install -D -m 644 $$page "$(ROOT)/share/doc/weft/$$page"; done
	install -D -m 644 -t "$(ROOT)/share/doc/weft/examples" packaging/*.service
	install -D -m 644 packaging/weft.bash "$(BASH_COMPLETIONS)/weft"
	ln -sf weft "$(BASH_COMPLETIONS)/trace"
	install -D -m 644 packaging/weft.zsh "$(ROOT)/share/zsh/$(ZSH_FOLDER)/_weft"

uninstall:
	$(TRACE_IS_PERF) || rm -f "$(ROOT)/bin/trace"
	rm -f "$(ROOT)/bin/weft" $(PAGES:%="$(ROOT)/share/man/man1/%") \
		"$(BASH_COMPLETIONS)/weft" "$(BASH_COMPLETIONS)/trace" \
		"$(ROOT)/share/zsh/$(ZSH_FOLDER)/_weft"
	rm -rf "$(ROOT)/share/doc/weft"

dist:
	mkdir -p $(BUILD)
	git archive --prefix=weft-$(VERSION)/ -o $(abspath $(BUILD))/weft-$(VERSION).tar.gz HEAD
	echo $(BUILD)/weft-$(VERSION).tar.gz

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install PREFIX=/usr DESTDIR=$(abspath $(BUILD))/deb/debian/weft
	packaging/make-deb $(BUILD) $(VERSION)

static: $(BUILD)/static/weft $(BUILD)/static/trace

$(BUILD)/static/NOTICES: packaging/list-notices LICENSE
	$(call step,GENERATE) $< "$$($(CC) -print-sysroot 2>/dev/null)" >$@

$(BUILD)/static/static.o: packaging/static.c $(BUILD)/static/NOTICES
	$(call step,CC) $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(CFLAGS) -Wa,-I$(@D) -c $< -o $@

# The linker would warn of each call that may load a library; static.c sees to it that none does.
$(BUILD)/static/weft: $(OBJECTS) $(BUILD)/static/static.o
	$(call step,LINK) $(CC) $(CFLAGS) -static -s -Wl,--wrap=dlopen,--gc-sections,--no-warnings \
		$(LDFLAGS) $^ -Wl,--start-group $(shell $(PKG_CONFIG) --static --libs $(PACKAGES)) \
		$(OTHER_LIBRARIES) -Wl,--end-group -o $@

$(BUILD)/static/trace: $(BUILD)/static/weft
	$(call step,LN) ln -f $< $@

image: static
	packaging/make-image $(BUILD)/static $(VERSION) \
		$(if $(filter aarch64-%,$(shell $(CC) -dumpmachine)),arm64,amd64)
