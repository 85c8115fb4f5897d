/* Reads the per-CPU rings in which the syscall programs make their records: see struct scratch. */
#pragma once

#include "source/bpf/loader.h"

struct cpu_ring_reader {
    char *scratches;
    size_t count, stride;
    uint64_t mask;
    uint64_t records;
};

/* Returns 0 or a negative errno. A zeroed reader has no per-CPU rings, and may be drained and
 * closed. */
int cpu_ring_reader_open(struct cpu_ring_reader *reader, const struct loaded_programs *programs);
void cpu_ring_reader_close(struct cpu_ring_reader *reader);

/* Passes on each per-CPU ring's records up to the first that is later than `until`. */
void cpu_ring_reader_drain(struct cpu_ring_reader *reader, struct record_sink *out, uint64_t until);
