/* What script and report format alike, as perf does. All of it is safe for a terminal. */
#pragma once

#include "base/map.h"
#include "model/view.h"
#include "record/chunks.h"

/* Without "0x", right-aligned in `width` columns. */
void add_bare_hex(struct text *out, uint64_t number, size_t width);

/* The record's CHUNK_SYMBOL for an address. */
bool find_symbol(const struct record *record, uint64_t address, struct frame *frame);

/* Where an event happened: its innermost frame, named if it can be. */
struct frame frame_of_ip(const struct record *event);

/* "swapper" for the idle task, and ":1234" for a task without a name. */
void add_task_name(struct text *out, const struct item *item);

/* A path, "[kernel.kallsyms]", "[ext4]" or "[unknown]". */
void add_dso(struct text *out, const struct frame *frame, bool whole_path);

/* Zeroed is new. */
struct trace_text {
    struct event_decoder *decoder;
};

/* An event by its print format, or else by its fields. Returns the name to show it under. */
const char *trace_text_add(struct trace_text *state, const struct item *item, struct text *out);
void trace_text_free(struct trace_text *state);
