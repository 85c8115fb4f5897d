/* Reading, building and checking records. */
#pragma once

#include <stdbool.h>

#include "base/text.h"
#include "record/record.h"

/* The fixed part of a record whose type is known: RECORD_AS(enter, record)->args. */
#define RECORD_AS(type, record) ((const struct record_##type *)(const void *)(record))

/* By enum record_type: the size before the chunks. */
extern const uint16_t record_fixed_size[RECORD_TYPE_END];

static inline const void *chunk_data(const struct chunk *chunk)
{
    return chunk + 1;
}

/* The chunk after `chunk`, or the first if that is NULL; NULL at the end. */
static inline const struct chunk *chunk_next(const struct record *record, const struct chunk *chunk)
{
    const char *next = chunk ? (const char *)chunk_data(chunk) + ALIGN8((size_t)chunk->length)
                             : (const char *)record + record_fixed_size[record->type];

    return next < (const char *)record + record->size ? (const void *)next : NULL;
}

#define FOR_EACH_CHUNK(name, record) \
    for (const struct chunk *(name) = NULL; ((name) = chunk_next(record, name));)

/* The first chunk of a kind, or NULL. `record` may be NULL. */
static inline const struct chunk *record_find_chunk(const struct record *record,
                                                    enum chunk_kind kind)
{
    if (record)
        FOR_EACH_CHUNK(chunk, record)
            if (chunk->kind == kind)
                return chunk;
    return NULL;
}

/* The text of the first chunk of a kind, for the caller to free; empty if there is none. */
char *record_copy_text(const struct record *record, enum chunk_kind kind);

/*
 * Whether `size` bytes, aligned to 8, are one record that is safe to pass on: a known type, chunks
 * that fit, and terminated strings. The data inside chunks is for their readers to check.
 */
bool record_is_valid(const void *bytes, size_t size);

/*
 * Starts a record in `buffer`, replacing its contents: zeroed, but for the type, the size and an
 * unknown uid and CPU. Adding a chunk may move it, so set the fixed part first.
 */
void *record_begin(struct text *buffer, enum record_type type);

/* Appends a chunk with `header.length` bytes of data, and updates the record's size. */
void record_add_chunk(struct text *buffer, struct chunk header, const void *data);
void record_add_text(struct text *buffer, enum chunk_kind kind, const char *string);

static inline struct record *record_in(const struct text *buffer)
{
    return (void *)buffer->data;
}

/* Replaces the contents of `buffer` with a copy, to be changed. */
static inline void *record_copy(struct text *buffer, const struct record *record)
{
    buffer->length = 0;
    text_add_bytes(buffer, record, record->size);
    return buffer->data;
}

/* Cuts `comm` to fit. */
void record_set_comm(struct record *record, const char *comm);

struct frame {
    uint64_t address, symbol_offset, dso_address, file_offset;
    const char *symbol, *dso, *file; /* empty where unknown */
    uint32_t line;
    uint16_t flags; /* FRAME_* of record/frames.h */
};

/* Reads the frame at `*position` of CHUNK_FRAMES or CHUNK_SYMBOL, and steps past it. */
bool frame_next(const struct chunk *chunk, size_t *position, struct frame *frame);

/* Appends one frame to what will be the data of such a chunk. Very long names are cut. */
void frame_pack(struct text *frames, const struct frame *frame);

/* Whether it is the entry or the return of a probed function. */
static inline bool record_is_of_function(const struct record *record)
{
    const struct chunk *key =
        record->flags & RECORD_KEYED ? record_find_chunk(record, CHUNK_OPERATION) : NULL;

    return key && key->argument == OPERATION_FUNCTION;
}
