/* Turns the records of a file that perf wrote into weft's, in time order. */
#pragma once

#include "record/sink.h"
#include "store/catalog.h"
#include "store/deferred_callchains.h"

/* Set the first three fields, zero the rest, and call importer_start(). */
struct importer {
    struct catalog *catalog;
    struct record_sink *out;
    bool ignores_rounds; /* several files are read side by side */

    uint64_t complete; /* every record before this has been passed on; the reader may clear it */
    uint64_t time;     /* of the latest record that had one */
    uint64_t unknown_records, orphans;

    struct sorter *sorter;
    struct record_sink sorted; /* what the sorter leads to */
    struct deferred_callchains deferred;
    struct text record, definition;
    uint64_t first_time, last_time, last_of_round;
    uint64_t ring_times[256]; /* of the latest record, by CPU modulo that size */
    size_t held_bytes;
    size_t defined_events;
    bool has_session, has_loss;
    bool has_deferred; /* callchains, so sorted records go through `deferred` */
};

void importer_start(struct importer *importer);

/* Takes the latest record of `input`, and whatever follows it outside its size. */
int importer_take(struct importer *importer, struct input *input, struct perf_event_header *header,
                  struct error *error);

/* Passes on what is still held. */
void importer_end(struct importer *importer);
void importer_free(struct importer *importer);
