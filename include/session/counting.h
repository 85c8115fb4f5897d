/* One run of weft stat: counts while a command or a target lives, and prints the counts. */
#pragma once

#include "source/workload.h"
#include "view/counts.h"

struct counting_settings {
    struct workload_setup command; /* `argv` is NULL if there is none */
    struct scope scope;
    const char *cgroup;
    struct selection selection;        /* empty for the usual events */
    uint64_t delay, interval, timeout; /* nanoseconds; or 0 */
    uint64_t max_intervals;
    bool by_cpu, append;
    const char *output; /* NULL for standard error */
    struct count_style style;
};

/* Prints any failure, and gives the status to exit with. */
int counting_run(struct counting_settings *settings);
