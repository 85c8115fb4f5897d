/* The sinks that print a line for each call and event. */
#pragma once

#include "base/writer.h"
#include "decode/call.h"

struct line_options {
    struct decode_options decode;
    bool absolute_time; /* -T: the clock's own time, not that since the first event */
    bool wall_clock;
    bool show_comm;
    bool show_zeros;
    bool show_prefix;
    bool print_formats; /* --libtraceevent_print */
    bool color;
};

/* Each flushes `writer` at every tick, and leaves closing it to the caller. */
struct sink *perf_sink_new(struct writer *writer, const struct line_options *options);
struct sink *json_sink_new(struct writer *writer, const struct line_options *options);
/* As `strace -f` would print. view/strace.h has the rest of strace's options. */
struct sink *strace_sink_new(struct writer *writer, const struct line_options *options);

/* What a line needs captured when it is decoded with these options. */
static inline struct capture_wants line_wants(const struct decode_options *decode)
{
    return (struct capture_wants){
        .paths = true,
        .memory = !decode->no_deref,
        .descriptors = true,
        .verbose = decode->verbose,
        .signals = true,
        .string_limit = decode->string_limit,
        .array_limit = decode->array_limit,
    };
}
