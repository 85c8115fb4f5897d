/* The block in which perf.data keeps the formats of its tracepoints. */
#pragma once

#include <stdbool.h>

#include "base/text.h"

struct named_format {
    const char *group;
    size_t group_length;
    const char *text;
    size_t length;
};

void tracing_data_put(struct text *out, const struct named_format *formats, size_t count);

/* Passes on each format, which points into `bytes`. False if the block is malformed. */
bool tracing_data_read(const char *bytes, size_t size,
                       void (*take)(void *context, const struct named_format *format),
                       void *context);
