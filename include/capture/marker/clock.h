/* Relates ftrace's clock to that of the records, and reads its counts of entries. */
#pragma once

#include <stdbool.h>

#include "probe/tracefs.h"

struct ftrace_clock {
    bool counts_time;
    int64_t offset;       /* add to a stamp */
    uint64_t uncertainty; /* of the offset, either way */
};

void ftrace_clock_measure(const struct tracing_folder *folder, uint32_t cpu,
                          struct ftrace_clock *clock);

/* The entries that a CPU's buffer has taken since it was last cleared. */
uint64_t ftrace_entries_written(const struct tracing_folder *folder, uint32_t cpu);
