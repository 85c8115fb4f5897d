/* What a stream held before the filter, for the remarks at its end. */
#pragma once

#include "abi/syscall_pattern.h"
#include "base/map.h"
#include "model/view.h"
#include "selection/selection.h"
#include "source/perf/aux_totals.h"

/* Zeroed is empty. */
struct tally {
    struct syscall_set called;
    struct map events;           /* copies of the struct event_type of each that occurred, by id */
    struct selection *selection; /* resolved again for the machine that a stream names */
    uint64_t lost;
    struct aux_totals aux;
    uint64_t least_gap;                /* that the stream would hold; 0 if it has no gap */
    bool has_notes;                    /* only known under --why */
    bool has_functions, hid_functions; /* the latter from a view that cannot show them */
    bool was_stopped;                  /* before its end, because no more was wanted */
    bool may_lack_requests;            /* a session did not say that it has them all */
};

static inline void tally_add_call(struct tally *tally, const struct record_enter *enter)
{
    if (UNLIKELY(is_multiplexer(enter->abi, enter->number)))
        tally->called.has_subcall[subcall_of(enter)] = true;
    else
        tally->called.has[enter->abi][call_column(enter->number)] = true;
}

/* Takes every item that is no entry or end of a syscall. */
void tally_add(struct tally *tally, const struct item *item);
void tally_free(struct tally *tally);
