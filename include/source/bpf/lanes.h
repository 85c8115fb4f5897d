/* Reads the lanes in which the syscall programs make their records: see struct scratch. */
#pragma once

#include "source/bpf/loader.h"

struct lane_reader {
    char *scratches;
    size_t count, stride;
    uint64_t mask;
    uint64_t records;
};

/* Returns 0 or a negative errno. A zeroed reader has no lanes, and may be drained and closed. */
int lane_reader_open(struct lane_reader *reader, const struct loaded_programs *programs);
void lane_reader_close(struct lane_reader *reader);

/* Passes on each lane's records up to the first that is later than `until`. */
void lane_reader_drain(struct lane_reader *reader, struct record_sink *out, uint64_t until);
