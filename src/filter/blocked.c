#include "blocked.h"

#include <stdlib.h>

#include "base/alloc.h"

/* Bounds the scans while thousands of calls fall due one after the other. */
#define LEAST_PAUSE (10 * NS_PER_MS)

uint64_t blocked_add(struct blocked_entries *blocked, const struct item *entered)
{
    map_put(&blocked->by_operation, entered->operation->id, xmemdup(entered, sizeof(*entered)));
    return entered->operation->entry_time + blocked->wait;
}

void blocked_remove(struct blocked_entries *blocked, const struct operation *operation)
{
    free(map_remove(&blocked->by_operation, operation->id));
}

static int oldest_first(const void *left, const void *right)
{
    const struct operation *a = (*(struct item *const *)left)->operation;
    const struct operation *b = (*(struct item *const *)right)->operation;

    if (a->entry_time != b->entry_time)
        return a->entry_time < b->entry_time ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

uint64_t blocked_release(struct blocked_entries *blocked, uint64_t now, struct view *view)
{
    size_t count = blocked->by_operation.count;
    AUTO_FREE struct item **entries =
        (struct item **)map_sorted(&blocked->by_operation, oldest_first);
    uint64_t next = UINT64_MAX;

    for (size_t i = 0; i < count && next == UINT64_MAX; i++) {
        struct item item = *entries[i];
        uint64_t due = item.operation->entry_time + blocked->wait;

        if (due > now) {
            next = MAX(due, now + LEAST_PAUSE);
            continue;
        }
        /* The enter may have grown, and a thread's exec may have moved the call to its leader. */
        item.time = now;
        item.record = &item.operation->enter->header;
        item.task = item.operation->task;
        item.comm = item.task->comm;
        blocked_remove(blocked, item.operation);
        view->accept(view, &item);
    }
    return next;
}

void blocked_free(struct blocked_entries *blocked)
{
    map_free(&blocked->by_operation, free);
}
