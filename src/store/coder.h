/*
 * Codes records as their differences from earlier ones, into three streams that compress well.
 * It needs no knowledge of a record's type or of a chunk's kind, and loses only the bytes that pad
 * a chunk. docs/recording-format.md defines the coding.
 */
#pragma once

#include <stdbool.h>

#include "base/text.h"
#include "record/record.h"

enum coded_stream {
    STREAM_TIMES,
    STREAM_FIELDS,
    STREAM_DATA,
    CODED_STREAMS,
};

/* What both ends remember. */
struct coder;

struct coder *coder_new(void);
/* Forgets every record, as at the start of a block. */
void coder_reset(struct coder *coder);
void coder_free(struct coder *coder);

/* Appends to streams that were empty at the reset. Returns false if a reset must come next. */
bool coder_encode(struct coder *coder, const struct record *record,
                  struct text streams[CODED_STREAMS]);

/* The streams of one block, which are untrusted. */
struct coded_input {
    const uint8_t *next[CODED_STREAMS], *end[CODED_STREAMS];
    const uint8_t *data; /* the start of STREAM_DATA */
    bool failed;
};

/*
 * Replaces `record` with the next one. That is valid, or of a type that this release does not know.
 * Returns false at the end; `failed` then says whether the streams were malformed.
 */
bool coder_decode(struct coder *coder, struct coded_input *input, struct text *record);
