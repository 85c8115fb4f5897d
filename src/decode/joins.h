/* Joins the pids that a task in another PID namespace uses to the tasks that they mean. */
#pragma once

#include "decode/call.h"

static inline bool item_needs_joins(const struct item *item)
{
    return item->task && item->task->depth;
}

/* Each sets `join` in the values that it is sure of, and gives the list of those joins. */
const struct join *join_call(struct arena *arena, const struct item *item,
                             const struct decoded_call *call);
const struct join *join_signal(struct arena *arena, const struct item *item,
                               const struct value *info);
