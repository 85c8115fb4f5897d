/* For a view that looks at tasks other than those of its items. */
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
