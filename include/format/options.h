/* What every line format is told. */
#pragma once

#include "decode/call.h"

struct line_options {
    struct decode_options decode;
    bool absolute_time; /* -T: the clock's own time, not that since the first event */
    bool wall_clock;
    bool show_comm;
    bool show_cpu;
    bool show_zeros;
    bool show_prefix;
    bool print_formats; /* --libtraceevent_print */
    bool color;
    bool why; /* show notes */
};

/* What a line needs captured when it is decoded with these options. */
static inline struct capture_wants line_wants(const struct decode_options *decode)
{
    return (struct capture_wants){
        .paths = true,
        .memory = !decode->no_deref,
        .descriptors = true,
        .verbose = decode->verbose,
        .nested_ids = true,
        .signals = true,
        .string_limit = decode->string_limit,
        .array_limit = decode->array_limit,
    };
}
