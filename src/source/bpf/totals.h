/* Collects the calls that the kernel has counted. */
#pragma once

#include "record/sink.h"
#include "source/bpf/shared.h"

struct totals_maps {
    int table_fd, overflow_fd;
    struct near_total *near; /* this side's table for the first scratch */
    size_t scratch_count;
};

/* Empties maps that the programs no longer use, into RECORD_TOTALS with the time `now`. */
int collect_totals(const struct totals_maps *maps, uint64_t now, struct record_sink *out,
                   struct error *error);
