/* Questions about items that every line format asks. */
#pragma once

#include "abi/table.h"
#include "model/sink.h"
#include "record/chunks.h"

static inline bool call_never_returns(const struct call *call)
{
    return syscall_has_role(call->syscall, ROLE_NEVER_RETURNS);
}

/* An exec by a thread other than the first, which takes over that one's id. */
static inline bool task_replaces_leader(const struct record_task *task)
{
    return task->change == TASK_EXECUTED && task->other_tid && task->other_tid != task->header.tid;
}

static inline bool item_is_fault(const struct item *item)
{
    return item->kind == ITEM_EVENT && (item->event_type->kind == EVENT_MAJOR_FAULT ||
                                        item->event_type->kind == EVENT_MINOR_FAULT);
}
