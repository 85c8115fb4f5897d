/* Calls and markers as the tracepoints that perf knows how to show. */
#pragma once

#include <stdbool.h>

#include "base/text.h"
#include "record/record.h"

/* Zeroed is new. */
struct tracepoint_maker {
    bool calls_have_stacks;
    struct text type, event, raw;
    unsigned defined;
    bool has_marker;
    uint32_t marker_id;
};

/* A RECORD_EVENT, and its RECORD_EVENT_TYPE if that is new. Either may be NULL. */
struct made_tracepoint {
    const struct record *type, *event;
};

/*
 * Takes every record in turn. An enter becomes raw_syscalls:sys_enter, an exit
 * raw_syscalls:sys_exit and a marker ftrace:marker; other events and their types stay as they are.
 */
struct made_tracepoint as_tracepoint(struct tracepoint_maker *maker, const struct record *record);

/* The type for RECORD_ENTER or RECORD_EXIT, ahead of the first one. */
const struct record *define_call_tracepoint(struct tracepoint_maker *maker, enum record_type type);

void tracepoint_maker_free(struct tracepoint_maker *maker);
