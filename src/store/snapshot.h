/* Writes some blocks as a whole recording, which gets its name only once it is complete. */
#pragma once

#include <pthread.h>

#include "store/block.h"
#include "store/writer.h"

struct snapshot {
    /* The caller sets these, and zeroes the rest. Writing releases each block. */
    char *path;
    struct coded_block **blocks;
    size_t block_count;
    uint64_t end_time;
    bool spares_disk; /* fail rather than take the last of the free space */

    struct recording_totals totals;
    struct error failure; /* its code is 0 if the file was written */
    atomic_bool is_done;
    bool threaded;
    pthread_t thread;
};

/* Writes on a thread of its own, if one can be had. */
void snapshot_start(struct snapshot *snapshot);
void snapshot_wait(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);
