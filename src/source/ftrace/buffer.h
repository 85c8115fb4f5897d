/*
 * Follows ftrace's main buffer through each CPU's `trace` file, which takes nothing out of it. No
 * setting of ftrace's is changed.
 */
#pragma once

#include "base/parse.h"
#include "record/sink.h"

#define MARKER_TYPE_ID 0xffff0000U

enum {
    MARKER_IN_INTERRUPT = 0x100, /* a flag of the records, for the marker source to take off */
};

struct ftrace_buffer;

/* Fails, and names the way out, if ftrace's options would garble or pause it. */
struct ftrace_buffer *ftrace_buffer_open(const struct id_list *cpus, struct error *error);
void ftrace_buffer_free(struct ftrace_buffer *buffer);

/* Passes over what the buffer already holds. `verbose` says how exact the times are. */
void ftrace_buffer_skip(struct ftrace_buffer *buffer, bool verbose);

/* Sends every task's new markers as RECORD_EVENT without a pid, and any loss. */
void ftrace_buffer_drain(struct ftrace_buffer *buffer, struct record_sink *out);

/* Markers from now on are left out. */
void ftrace_buffer_stop(struct ftrace_buffer *buffer);
