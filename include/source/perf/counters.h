/* Counts events in the kernel, without reporting each. */
#pragma once

#include "source/perf/opener.h"

struct count {
    uint64_t value;
    uint64_t enabled, running; /* nanoseconds; they differ if it had to share a hardware counter */
};

/* Zeroed is closed. */
struct counters {
    struct perf_event_list events;
    size_t count;                  /* of the events that were asked for, which come first */
    struct perf_event_spec *clock; /* measures a task's time on each CPU; or NULL */
    struct perf_handles handles;
};

/*
 * Opens them as perf_handles_open() does. Those that run early count from now on, so subtract a
 * reading taken at the start. Close them after a failure too.
 */
int counters_open(struct counters *counters, const struct selection *selection,
                  const struct scope *scope, enum perf_start start, struct error *error);

/* Sets counts[event * columns + cpu] to the totals so far; with one column, CPUs are added up. */
void counters_read(const struct counters *counters, struct count *counts, size_t columns);

void counters_close(struct counters *counters);

/* For a hardware event, such as "cycles". Most virtual machines have none, and some CPUs few. */
bool machine_counts(const char *name);
