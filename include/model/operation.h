/* Operations: what a task begins, and later gets a result for. Only the model changes one. */
#pragma once

#include "abi/table.h"
#include "abi/trapped.h"
#include "base/map.h"
#include "base/text.h"

/* An operation that is still open after this long is shown as blocked. */
#define BLOCKED_AFTER (100 * NS_PER_MS)

/* It keeps its address from ITEM_ENTERED to ITEM_FINISHED. */
struct operation {
    uint64_t id; /* no other in the session has it, and it is never 0 */
    enum operation_kind kind;
    const struct syscall *syscall;    /* NULL if it has no description */
    const struct record_enter *enter; /* with the chunks of every RECORD_CALL_DATA: its notes */
    const struct record_exit *exit;   /* NULL until it returns, and for good if it never does */
    uint64_t entry_time;
    uint64_t losses; /* in the stream, before its entry */
    bool untimed;    /* it began before the trace did, so it has no duration */
    bool detached;   /* the trace ended while it was open */
    uint8_t depth;   /* how many probed functions, and syscalls around those, it is inside */
    const struct event_type *function; /* of an OPERATION_FUNCTION; else NULL */

    /* The rest is the model's own. */
    bool has_ended; /* its task has left it, but its exit was not seen */
    uint64_t key;
    struct task *task;
    struct operation *next, **link;
    struct text storage; /* of `enter` */
};

static inline bool operation_has_role(const struct operation *operation, uint32_t roles)
{
    return syscall_has_role(operation->syscall, roles);
}

static inline bool operation_is_timed(const struct operation *operation)
{
    return operation->exit && !operation->untimed;
}

/* Of a timed operation, by the source's own stamps, so that it is what the kernel measures. */
static inline uint64_t operation_duration(const struct operation *operation)
{
    const struct record_exit *exit = operation->exit;
    bool was_found = operation->enter->header.flags & ENTER_FOUND;
    uint64_t entry = was_found ? operation->entry_time : exit->entry_time;

    return exit->header.time > entry ? exit->header.time - entry : 0;
}

/* A number that a filter or view remembers for each open operation; 0 at first. Zeroed is empty. */
struct operation_marks {
    uint64_t latest_id; /* Most operations finish before the next begins, and need no map. */
    uintptr_t latest;
    struct map others;
};

void operation_marks_set(struct operation_marks *marks, uint64_t id, uintptr_t mark);
uintptr_t operation_marks_get(const struct operation_marks *marks, uint64_t id);
/* Gives the mark, and forgets it. */
uintptr_t operation_marks_take(struct operation_marks *marks, uint64_t id);
void operation_marks_free(struct operation_marks *marks);

enum {
    STATUS_SUCCESSFUL = 1,
    STATUS_FAILED = 2,
    STATUS_UNFINISHED = 4,
    STATUS_UNAVAILABLE = 8,
    STATUS_DETACHED = 16,
};

static inline unsigned operation_status(const struct operation *call)
{
    if (call->exit)
        return syscall_error(call->exit->result) && call->exit->result != -ESECCOMP
                   ? STATUS_FAILED
                   : STATUS_SUCCESSFUL;
    return call->detached ? STATUS_DETACHED : STATUS_UNFINISHED;
}
