/* The statistics of one CPU's ftrace buffer, and what they tell of ftrace's clock. */
#pragma once

#include <stdbool.h>

#include "tracefs/mount.h"

struct ftrace_stats {
    uint64_t entries; /* that the buffer holds */
    uint64_t written; /* since it was last cleared */
    uint64_t now;     /* as an entry would be stamped */
    bool counts_time; /* else stamps are not in nanoseconds */
};

/* `fd` is of per_cpu/cpuN/stats. All is zero if it cannot be read. */
struct ftrace_stats ftrace_stats_read(int fd);

struct ftrace_clock {
    bool counts_time;
    int64_t offset;       /* add to a stamp to get the time of a record */
    uint64_t uncertainty; /* of the offset, either way */
};

struct ftrace_clock ftrace_clock_measure(const struct tracefs_dir *dir, int stats_fd);
