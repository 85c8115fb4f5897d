/* Counts, as `perf stat` prints them. */
#pragma once

#include "base/text.h"
#include "source/perf/counters.h"

struct count_style {
    const char *separator; /* for -x; or NULL */
    bool json;
    bool in_intervals;
};

struct count_line {
    const struct perf_event_spec *event;
    struct count count;
    uint32_t cpu;     /* or CPU_UNKNOWN for all together */
    uint64_t time;    /* since the start */
    uint64_t elapsed; /* that the count took */
};

/* `target` is "'make'" or "process id '12'". Neither of these two adds anything to CSV or JSON. */
void counts_add_heading(struct text *out, const struct count_style *style, const char *target,
                        bool by_cpu);
/* `usage` is the command's; or NULL. */
struct rusage;
void counts_add_times(struct text *out, const struct count_style *style, uint64_t elapsed,
                      const struct rusage *usage);

void counts_add_line(struct text *out, const struct count_style *style,
                     const struct count_line *line);
