/*
 * With `perf record --call-graph fp,defer`, a sample taken in the kernel has a cookie in place of
 * its user callchain. The callchain follows in a record of its own when the task returns to user
 * space. This queue joins the two, and holds back the records in between to keep them in order.
 */
#pragma once

#include "base/map.h"
#include "record/record.h"
#include "source/perf/sample.h"
#include "store/layout.h"

/* Zeroed is empty. */
struct deferred_callchains {
    struct held_record *first, *last, *given;
    size_t held_bytes;
    struct map tasks;
    uint64_t missing; /* samples that were given back without their user callchain */
};

/* Removes the cookie from a sample's callchain, and returns it; 0 if it has none. */
uint64_t sample_take_cookie(struct perf_sample *sample);
/* Marks a finished RECORD_EVENT as waiting for the callchain of that cookie. */
void record_add_cookie(struct text *record, uint64_t cookie);

/* Takes records in time order; a callchain comes as RECORD_PASSTHROUGH. */
void deferred_callchains_add(struct deferred_callchains *queue, const struct record *record);

/* The next record that waits for nothing, valid until the next call; or NULL. */
const struct record *deferred_callchains_next(struct deferred_callchains *queue, bool has_ended);

/* The time before which all records have been given back, at most `now`. */
uint64_t deferred_callchains_done_until(const struct deferred_callchains *queue, uint64_t now);

/* Every record must have been given back. */
void deferred_callchains_free(struct deferred_callchains *queue);
