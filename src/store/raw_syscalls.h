/*
 * Makes calls of the raw_syscalls events in a file of perf's, with paths from a vfs_getname probe
 * if it has one. The file has no registers to go by, so what is unsure stays an event.
 */
#pragma once

#include "model/model.h"

/* Zeroed is new. */
struct raw_syscalls {
    struct map events; /* by type id; a probe on an inlined function is several */
    unsigned parts;    /* a bit for each part of a call that the file has events for */
    struct text record;
};

/* Takes every record in time order. Returns whether it has applied others in its place. */
bool raw_syscalls_take(struct raw_syscalls *self, struct model *model, const struct record *record);
void raw_syscalls_free(struct raw_syscalls *self);
