# Slow tests on other systems, outside `make test`. docs/platforms.md describes them.

.PHONY: test-arm64 test-old-kernel test-install

test-arm64: all
	tools=$$(tests/guest/arm64-tools)/bin/aarch64-linux-gnu && $(MAKE) BUILD=$(BUILD)/arm64 \
		CC=$$tools-gcc HOSTCC='$(HOSTCC)' PKG_CONFIG=$$tools-pkg-config test-programs static \
		$(BUILD)/arm64/tests/programs/arm32 $(BUILD)/arm64/tests/programs/stack_paths_signed
	tests/platforms/run-arm64 $(BUILD) $(TESTS)

$(BUILD)/tests/programs/arm32: tests/platforms/arm32.s
	$(call step,AS) $(CLANG) --target=armv7-linux-gnueabihf -fuse-ld=lld -nostdlib -static $< -o $@

$(BUILD)/tests/programs/stack_paths_signed: tests/e2e/programs/stack_paths.c
	$(call step,CC) $(CC) $(PROGRAM_FLAGS) -mbranch-protection=standard $< -o $@

test-old-kernel: all static $(BUILD)/tests/programs/recorded $(BUILD)/tests/programs/stack_paths
	tests/guest/guest-run --kernel 5.10 --one-thread -- env PYTHONPATH=tests WEFT_BUILD=$(BUILD) \
		/usr/bin/python3 -B -m unittest -v platforms.test_old_kernel platforms.test_one_file

test-install: dist
	tests/platforms/run-installs $(BUILD)/weft-$(VERSION).tar.gz
