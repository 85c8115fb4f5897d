/* The arguments of a tracepoint's print format, compiled once and worked out for each event. */
#pragma once

#include "base/text.h"
#include "capture/perf/format.h"
#include "capture/perf/print_tokens.h"

struct expression;

struct event_bytes {
    const uint8_t *raw;
    size_t size;
};

/* Each gives NULL for what it does not know. The result lives in the format's memory. */
const struct expression *compile_number(struct event_format *format, struct tokens run);
const struct expression *compile_string(struct event_format *format, struct tokens run);

/* As in libtraceevent, all arithmetic is on 64 bits without a sign. */
uint64_t expression_number(const struct expression *expression, struct event_bytes event);
/* Appends the string, escaped for a terminal. */
void expression_add_string(const struct expression *expression, struct event_bytes event,
                           struct text *out);

/* Takes the string literals at the start of `run`, and appends what they stand for. */
void take_literals(struct tokens *run, struct text *out);
