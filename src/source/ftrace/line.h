/* One line of tracefs's `trace` file. */
#pragma once

#include <stdbool.h>

#include "base/util.h"

struct ftrace_line {
    uint32_t tid, cpu;
    bool in_interrupt;
    bool counts_time; /* else the clock is a counter, and `stamp` is not in nanoseconds */
    uint64_t stamp;
    const char *body; /* "tracing_mark_write: hello" */
};

/* `text` is terminated, and has no newline. False if it is not the start of an entry. */
bool ftrace_line_parse(const char *text, struct ftrace_line *line);

/* Reads "12.345678" as nanoseconds, or a plain count. Returns what follows, or NULL. */
const char *ftrace_stamp_parse(const char *text, uint64_t *stamp, bool *counts_time);
