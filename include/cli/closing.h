/* What weft says after a trace: losses, statistics, and hints about a selection that never matched.
 */
#pragma once

#include "capture/perf/aux_totals.h"
#include "capture/syscall_pattern.h"
#include "cli/sources.h"

/* Zeroed is empty. */
struct tally {
    struct syscall_set called;
    uint64_t lost;
    struct aux_totals aux;
};

/* Fills in `tally`, and tells `selection` the machine that the stream is from. Owns `next`. */
struct stage *tally_stage_new(struct tally *tally, struct selection *selection, struct stage *next);

void report_loss(const struct tally *tally, const struct session_settings *settings);
void report_modern_siblings(const struct tally *tally, const struct selection *selection);
void report_tool_stats(const struct sources *sources, size_t queue_peak, size_t queue_limit);
