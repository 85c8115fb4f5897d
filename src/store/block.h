/* The blocks of a compact recording, and cutting a stream of records into them. */
#pragma once

#include <stdatomic.h>

#include "model/model.h"
#include "store/coder.h"

#define BLOCK_MAGIC "\xf7wB2"

/* A reader refuses a block that is past these limits. */
enum {
    MAX_CODED_BYTES = 32 << 20,
    MAX_STORED_BYTES = 33 << 20,
    MAX_RECORD_BYTES = 48 << 20, /* of all its records, decoded */
    MAX_INDEX_ENTRIES = 4096,
};

enum block_kind {
    BLOCK_RECORDS,
    BLOCK_CHECKPOINT,
    BLOCK_MORE_CHECKPOINT,
    BLOCK_END, /* holds each struct index_entry, and then its own offset */
};

struct block_header {
    char magic[4];
    uint32_t header_crc; /* of the fields after it */
    uint32_t stored_crc, stored_size;
    uint32_t kind;
    uint32_t stream_sizes[CODED_STREAMS];
    uint64_t time;         /* no earlier record is later */
    uint64_t count_before; /* calls and events in the file */
    uint64_t origin;       /* the time that is shown as 0; or 0 if that is not known yet */
    int64_t wall_offset;
};

/* Where a BLOCK_CHECKPOINT is. */
struct index_entry {
    uint64_t time, offset;
};

uint32_t block_header_crc(const struct block_header *header);

static inline bool is_counted_event(const struct record *record)
{
    return record->type == RECORD_EVENT || record->type == RECORD_AUX;
}

/* Coded, and not yet compressed. It never changes, so threads may share it. */
struct coded_block {
    atomic_uint references;
    uint32_t size; /* of the streams */
    uint32_t calls, events;
    struct block_header header; /* without what depends on the file */
    char streams[];
};

void block_release(struct coded_block *block);

/* Embed it, set `take` and `block_size`, and zero the rest. */
struct block_maker {
    void (*take)(struct block_maker *maker, struct coded_block *block); /* takes it over */
    size_t block_size;

    uint64_t now;               /* the latest time so far */
    size_t checkpoint_size;     /* coded, of the latest checkpoint */
    bool has_new_types;         /* a session or an event type has come since then */
    struct block_header header; /* of the block that is being filled */
    size_t record_bytes;        /* in that block */
    uint32_t calls, events;
    struct coder *coder;
    struct text streams[CODED_STREAMS];
    struct record_sink sink;
};

void block_maker_add(struct block_maker *maker, const struct record *record);
/* Ends the block, unless it is empty. */
void block_maker_flush(struct block_maker *maker);
/* Ends the block, and adds model_checkpoint() in blocks of its own. */
void block_maker_checkpoint(struct block_maker *maker, const struct stream *stream,
                            const struct operation_marks *open);
void block_maker_free(struct block_maker *maker);
