/* The sinks that write a file to look at. Each leaves closing `writer` to the caller. */
#pragma once

#include "view/lines.h"

/* Trace Event JSON, as Perfetto opens it. */
struct sink *timeline_sink_new(struct writer *writer, const struct decode_options *options);

enum flame_weight {
    FLAME_AUTOMATIC, /* by time, unless there are no calls */
    FLAME_BY_TIME,
    FLAME_BY_COUNT,
};

/* An SVG; or, with `folded`, a line for each stack. */
struct sink *flame_sink_new(struct writer *writer, enum flame_weight weight, bool folded);
