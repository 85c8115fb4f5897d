/* For a view that looks at more of an input than its items. */
#pragma once

#include "base/alloc.h"
#include "model/view.h"

/* Zeroed is empty. Its owner frees the list. */
struct seen_streams {
    const struct stream **list;
    size_t count;
};

static inline void seen_streams_add(struct seen_streams *seen, const struct item *item)
{
    for (size_t i = 0; i < seen->count; i++)
        if (seen->list[i] == item->stream)
            return;
    *ARRAY_PUSH(seen->list, seen->count) = item->stream;
}

/*
 * The process whose command line an ITEM_CONTEXT brings; or NULL. A second source may tell of the
 * same exec, and a second exec looks like that if no call was reported in between.
 */
static inline struct process *item_retells_exec(const struct item *item)
{
    return item->kind == ITEM_CONTEXT && item->record->type == RECORD_TASK &&
                   RECORD_AS(task, item->record)->change == TASK_EXECUTED
               ? map_get(&item->stream->tasks.processes, item->record->pid)
               : NULL;
}

/* Whether it is a call on an io_uring, in a trace that has every call but not the requests. */
static inline bool item_hides_requests(const struct item *item)
{
    return item->operation && item->operation->syscall && item->operation->syscall->uses_ring &&
           (item->stream->session.header.flags & (SESSION_HAS_ALL_CALLS | SESSION_HAS_REQUESTS)) ==
               SESSION_HAS_ALL_CALLS;
}
