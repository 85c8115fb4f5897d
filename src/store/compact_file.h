/* Compresses blocks into a compact recording. It blocks, so it is for a thread of its own. */
#pragma once

#include <zstd.h>

#include "store/block.h"
#include "store/writer.h"

/* Set `fd`, which stays the caller's, and zero the rest. */
struct compact_file {
    int fd;
    int failure; /* the errno of the first write that failed; nothing is written after it */
    struct recording_totals totals;
    struct block_header latest;
    ZSTD_CCtx *compressor;
    struct text stored;
    struct index_entry *index;
    size_t index_count;
    uint64_t checkpoints;
    unsigned index_shift; /* one checkpoint in 2 to this power is in the index */
};

void compact_file_start(struct compact_file *file);
void compact_file_add(struct compact_file *file, const struct coded_block *block);
/* Marks the recording as whole, up to `now`. */
void compact_file_end(struct compact_file *file, uint64_t now);
void compact_file_free(struct compact_file *file);
