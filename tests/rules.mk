.PHONY: test test-thorough test-static test-programs all-tests bench soak fuzz tidy

# One sanitized copy of weft's code serves the unit tests and the fuzzers.
# Unoptimised, it compiles three times as fast; only `make fuzz` runs for long enough to gain from more.
SANITIZED_LEVEL ?= -O0
SANITIZE := $(SANITIZED_LEVEL) -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED_OBJECTS := $(patsubst %.c,$(BUILD)/sanitized/%.o,$(SOURCES) \
	$(wildcard tests/support/*.c))
UNIT_TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*_test.c))
FUZZERS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/fuzz/*_fuzzer.c))

$(BUILD)/sanitized/%.o: %.c Makefile | $(GENERATED_HEADERS)
	$(call step,CC) $(CLANG) $(SOURCE_FLAGS) -Itests $(WARNINGS) $(SANITIZE) \
		-fsanitize=fuzzer-no-link -MD -MP -c $< -o $@

$(BUILD)/sanitized/libweft.a: $(SANITIZED_OBJECTS)
	$(call step,AR) rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/libweft.a
	$(call step,LINK) $(CLANG) -fuse-ld=lld $(SANITIZE) $^ -lcmocka $(LIBRARIES) -o $@

$(BUILD)/tests/fuzz/%: $(BUILD)/sanitized/tests/fuzz/%.o $(BUILD)/sanitized/libweft.a
	$(call step,LINK) $(CLANG) -fuse-ld=lld $(SANITIZE) -fsanitize=fuzzer $^ -lcmocka $(LIBRARIES) -o $@

# Programs to be traced. Those named calls_* or *_anyabi are also built for 32 bits.
PROGRAM_FLAGS := -std=gnu11 -D_GNU_SOURCE -O1 -g -Wall -Wextra $(WERROR) -pthread
PROGRAM_NAMES := $(basename $(notdir $(wildcard tests/e2e/programs/*.c)))
PROGRAMS := $(addprefix $(BUILD)/tests/programs/,$(PROGRAM_NAMES))
ifneq ($(filter x86_64%,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)),)
PROGRAMS += $(addprefix $(BUILD)/tests/programs32/,$(filter calls_% %_anyabi,$(PROGRAM_NAMES)))
endif

$(BUILD)/tests/programs/%: tests/e2e/programs/%.c
	$(call step,CC) $(CC) $(PROGRAM_FLAGS) -MMD -MP -MF $@.d $< -o $@

$(BUILD)/tests/programs32/%: tests/e2e/programs/%.c
	$(call step,CC) $(CC) -m32 $(PROGRAM_FLAGS) -MMD -MP -MF $@.d $< -o $@

.SECONDARY: $(patsubst $(BUILD)/%,$(BUILD)/sanitized/%.o,$(UNIT_TESTS) $(FUZZERS))

include $(wildcard tests/*/rules.mk)

test-programs: all $(PROGRAMS)

all-tests: test-programs $(UNIT_TESTS) $(FUZZERS)

test: all-tests
	WEFT_BUILD=$(BUILD) tests/run $(TESTS)

test-thorough: image
	WEFT_THOROUGH=1 $(MAKE) test

# The static weft's folder stands in for the build's.
test-static: test-programs static
	for name in tests host generated; do ln -sfn ../$$name $(BUILD)/static/$$name; done
	WEFT_BUILD=$(BUILD)/static tests/run $(or $(TESTS),e2e)

bench: test-programs
	WEFT_BUILD=$(BUILD) tests/bench/run $(BENCHES)

SOAK_SECONDS ?= 600

soak: test-programs
	tests/guest/guest-run --kernel 7.3 --one-thread --timeout $$(($(SOAK_SECONDS) + 600)) -- \
		env PYTHONPATH=tests WEFT_BUILD=$(BUILD) SOAK_SECONDS=$(SOAK_SECONDS) \
		/usr/bin/python3 -B -m unittest guest.soak

FUZZ_SECONDS ?= 600

fuzz:
	$(MAKE) BUILD=$(BUILD)/fuzz SANITIZED_LEVEL=-O1 $(FUZZERS:$(BUILD)/tests/%=%)

fuzz/%: $(BUILD)/tests/fuzz/%
	tests/fuzz/run $< $(FUZZ_SECONDS)

# The test PMU is left out: it compiles only against a guest kernel's headers.
TIDIED := $(shell find src beautifiers packaging tests -name '*.c' ! -path 'tests/guest/auxtest/*')

tidy: $(TIDIED:%=tidy/%)

tidy/%.bpf.c: | all-tests
	clang-tidy --quiet --checks=-cppcoreguidelines-avoid-non-const-global-variables $*.bpf.c -- \
		$(BPF_FLAGS)

tidy/%.c: | all-tests
	clang-tidy --quiet $*.c -- $(SOURCE_FLAGS) -Itests

-include $(SANITIZED_OBJECTS:.o=.d) $(PROGRAMS:=.d) \
	$(patsubst $(BUILD)/%,$(BUILD)/sanitized/%.d,$(UNIT_TESTS) $(FUZZERS))
