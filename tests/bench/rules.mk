$(BUILD)/generated/floor.skel.h: $(BUILD)/bpf/tests/bench/programs/floor.o
	$(call step,SKELETON) $(BPFTOOL) gen skeleton $< name floor >$@

$(BUILD)/tests/floor: tests/bench/programs/floor.c $(BUILD)/generated/floor.skel.h
	$(call step,CC) $(CC) $(PROGRAM_FLAGS) -isystem $(BUILD)/generated $< -lbpf -o $@

$(BUILD)/tests/merge: $(BUILD)/objects/tests/bench/programs/merge.o \
		$(filter $(BUILD)/objects/src/base/% %/model/sorter.o,$(OBJECTS))
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $^ -pthread $(LDLIBS) -o $@

$(BUILD)/tests/long_recording: $(BUILD)/objects/tests/bench/programs/long_recording.o \
		$(filter-out %/src/main.o,$(OBJECTS))
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(BUILD)/tests/ring_loop: tests/bench/programs/ring_loop.c
	$(call step,CC) $(CC) $(PROGRAM_FLAGS) $< -luring -o $@

bench: $(BUILD)/tests/long_recording

test-programs: $(BUILD)/tests/ring_loop $(BUILD)/tests/merge $(BUILD)/tests/floor
