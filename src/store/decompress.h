/* The records inside the zstd stream of `perf record -z`, which may span compressed records. */
#pragma once

#include <zstd.h>

#include "store/input.h"

/* Zeroed is new. */
struct decompressor {
    ZSTD_DStream *stream;
    ZSTD_inBuffer compressed;
    struct text plain, record;
    size_t position; /* in `plain` */
    bool may_hold_more;
};

/* Takes a compressed record, which must stay in place until decompressor_next() returns 0. */
void decompressor_feed(struct decompressor *decompressor, const struct perf_event_header *header,
                       bool swapped);

/* As input_next_record(), for the input that was fed. 0 asks for the next record of that input. */
int decompressor_next(struct decompressor *decompressor, const struct input *input,
                      struct perf_event_header **header, struct error *error);

void decompressor_free(struct decompressor *decompressor);
