/* Holds records until all earlier ones have come, and then passes them on in time order. */
#pragma once

#include "record/sink.h"

struct sorter;

struct sorter *sorter_new(void);
void sorter_free(struct sorter *sorter);

/* Takes records in any order. Those with the same time keep theirs. */
struct record_sink *sorter_input(struct sorter *sorter);

static inline void sorter_add(struct sorter *sorter, const struct record *record)
{
    sorter_input(sorter)->accept(sorter_input(sorter), record);
}

/* Passes on every record before `time`. */
void sorter_release(struct sorter *sorter, uint64_t time, struct record_sink *out);
