# Everything built goes under $(BUILD). Each folder with rules of its own has a rules.mk.

BUILD ?= build
CFLAGS ?= -O2 -g
CLANG ?= clang
HOSTCC ?= $(CC)
PKG_CONFIG ?= pkg-config

OLDEST_PACKAGES := libbpf:1.1 libelf:0.188 libdw:0.188 libtraceevent:1.7 libunwind-generic:1.3 \
	audit:3.0 libzstd:1.4 liblzma:5.2 ncursesw:6.1 jansson:2.11
PACKAGES := $(foreach each,$(OLDEST_PACKAGES),$(firstword $(subst :, ,$(each))))
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wundef -Wvla $(WERROR)

# Asked on first use, so that `make deps run` sees the packages that it has just installed.
PACKAGE_CFLAGS = $(eval PACKAGE_CFLAGS := $$(patsubst -I%,-isystem %,$$(filter -I%, \
	$$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))))$(PACKAGE_CFLAGS)
OTHER_LIBRARIES = -liberty -lresolv -lm -pthread $(LDLIBS)
LIBRARIES = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(OTHER_LIBRARIES)
# Debian keeps libiberty's headers in a directory of their own, and Fedora does not.
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -Iinclude -Isrc -isystem $(BUILD)/generated $(PACKAGE_CFLAGS) \
	-idirafter /usr/include/libiberty $(CPPFLAGS)

ifndef V
.SILENT:
announce = echo '  $1 $@';
endif
step = $(call announce,$1) mkdir -p $(@D);

.DELETE_ON_ERROR:
.SUFFIXES:
.PHONY: all deps run clean

all: $(BUILD)/weft $(BUILD)/trace

# A rules.mk adds what it writes under $(BUILD)/generated to these.
GENERATED_SOURCES :=
GENERATED_HEADERS :=
include $(wildcard beautifiers/rules.mk src/source/bpf/rules.mk src/view/rules.mk src/cli/rules.mk)

SOURCES := $(sort $(shell find src -mindepth 2 -name "*.c" ! -name "*.bpf.c")) $(GENERATED_SOURCES)
OBJECTS := $(patsubst %.c,$(BUILD)/objects/%.o,src/main.c $(SOURCES))

$(BUILD)/libraries-checked: Makefile
	$(call step,CHECK) scripts/check-libraries '$(PKG_CONFIG)' $(OLDEST_PACKAGES) && touch $@

$(BUILD)/objects/%.o: %.c Makefile | $(GENERATED_HEADERS)
	$(call step,CC) $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/weft: $(OBJECTS)
	$(call step,LINK) $(CC) $(CFLAGS) -Wl,--as-needed $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(BUILD)/trace: $(BUILD)/weft
	$(call step,LN) ln -f $< $@

deps:
	scripts/install-deps

run: all
	$(BUILD)/trace cat /etc/hostname

clean:
	rm -rf $(BUILD)

include $(wildcard tests/rules.mk packaging/rules.mk)
-include $(OBJECTS:.o=.d)
