/* What a stream held before any narrowing, for the remarks at its end. */
#pragma once

#include "abi/syscall_pattern.h"
#include "base/map.h"
#include "model/sink.h"
#include "selection/selection.h"
#include "source/perf/aux_totals.h"

struct tallied_event {
    struct event_type type;
    bool has_occurred;
};

/* Zeroed is empty. */
struct tally {
    struct syscall_set called;
    struct map events; /* struct tallied_event by type id; only of a recording */
    uint64_t lost;
    struct aux_totals aux;
    bool was_stopped; /* before its end, because no more was wanted */
};

/* Fills in `tally`, and tells `selection` the machine that the stream is from. Owns `next`. */
struct stage *tally_stage_new(struct tally *tally, struct selection *selection, bool is_replay,
                              struct stage *next);
void tally_free(struct tally *tally);
