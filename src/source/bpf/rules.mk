# The BPF programs, embedded in weft through a skeleton header.

# Ubuntu's /usr/sbin/bpftool is a wrapper that works only on Ubuntu's own kernels.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
BPF_ARCH = $(if $(filter aarch64-%,$(shell $(CC) -dumpmachine)),arm64,x86)
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -ffreestanding -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) \
	-Iinclude -idirafter /usr/include/$(shell uname -m)-linux-gnu \
	-fdebug-prefix-map=$(CURDIR)=. $(filter-out -Wmissing-prototypes,$(WARNINGS))

GENERATED_HEADERS += $(BUILD)/generated/weft.skel.h

$(BUILD)/bpf/%.o: %.bpf.c Makefile | $(BUILD)/libraries-checked
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) -MD -MP -c $< -o $@

# Linking leaves out the DWARF.
$(BUILD)/generated/weft.skel.h: $(BUILD)/bpf/src/source/bpf/kernel/weft.o
	$(call step,SKELETON) $(BPFTOOL) gen object $(BUILD)/bpf/weft.o $< && \
		$(BPFTOOL) gen skeleton $(BUILD)/bpf/weft.o name programs >$@

-include $(BUILD)/bpf/src/source/bpf/kernel/weft.d

GENERATED_HEADERS += $(BUILD)/generated/probes.skel.h

$(BUILD)/generated/probes.skel.h: $(BUILD)/bpf/src/source/bpf/probes/kernel/probes.o
	$(call step,SKELETON) $(BPFTOOL) gen object $(BUILD)/bpf/probes.o $< && \
		$(BPFTOOL) gen skeleton $(BUILD)/bpf/probes.o name probe_programs >$@

-include $(BUILD)/bpf/src/source/bpf/probes/kernel/probes.d

GENERATED_HEADERS += $(BUILD)/generated/origin_functions.h

$(BUILD)/generated/origin_functions.h: src/source/bpf/origin/functions.txt
	$(call step,GENERATE) sed -n 's/^[^#].*/"&",/p' $< >$@
