#include "view/interleave.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "record/chunks.h"

#define BLOCKED_AFTER (100 * NS_PER_MS)

struct waiting {
    struct item item;
    char comm[COMM_SIZE];
};

struct interleave {
    struct sink_relay relay;
    struct waiting *queue; /* the calls that have entered and are not shown yet, by entry */
    size_t first, end, capacity;
    uint64_t shown; /* the time of the latest line */
};

static struct interleave *interleave_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct interleave, relay.sink);
}

static COLD void make_room(struct interleave *interleave)
{
    size_t count = interleave->end - interleave->first;

    interleave->capacity = MAX(interleave->capacity, count * 2 + 16);
    interleave->queue = xrealloc(interleave->queue, interleave->capacity, sizeof(struct waiting));
    memmove(interleave->queue, interleave->queue + interleave->first,
            count * sizeof(struct waiting));
    interleave->first = 0;
    interleave->end = count;
}

static NOINLINE void enqueue(struct interleave *interleave, const struct item *item)
{
    if (interleave->first == interleave->end)
        interleave->first = interleave->end = 0;
    if (interleave->end == interleave->capacity)
        make_room(interleave);

    struct waiting *waiting = &interleave->queue[interleave->end++];

    waiting->item = *item;
    memcpy(waiting->comm, item->comm, COMM_SIZE);
}

static void announce_first(struct interleave *interleave)
{
    struct waiting *waiting = &interleave->queue[interleave->first++];
    struct call *call = waiting->item.call;
    const struct record_exit *exit = call->exit;

    /* The enter may have moved, and the line must be what it was before the return. */
    waiting->item.record = &call->enter->header;
    waiting->item.comm = waiting->comm;
    call->exit = NULL;
    call->announced = true;
    interleave->shown = waiting->item.time;
    interleave->relay.next->accept(interleave->relay.next, &waiting->item);
    call->exit = exit;
}

static void announce_before(struct interleave *interleave, size_t place)
{
    while (interleave->first < place)
        announce_first(interleave);
}

static void announce_blocked(struct interleave *interleave, uint64_t now)
{
    while (interleave->first < interleave->end && now >= BLOCKED_AFTER &&
           interleave->queue[interleave->first].item.time <= now - BLOCKED_AFTER)
        announce_first(interleave);
}

static void make_way(struct interleave *interleave, uint64_t time)
{
    announce_before(interleave, interleave->end);
    interleave->shown = time;
}

static void make_way_for_call(struct interleave *interleave, const struct item *item)
{
    struct call *call = item->call;

    announce_blocked(interleave, item->time);
    for (size_t place = interleave->first; place < interleave->end; place++) {
        if (interleave->queue[place].item.call == call) {
            announce_before(interleave, place);
            interleave->first++;
            interleave->shown = call->entry_time;
            return;
        }
    }
    call->late |= !call->announced && (call->untimed || call->entry_time < interleave->shown);
    if (call->announced || call->late) {
        make_way(interleave, item->time);
        return;
    }
    while (interleave->first < interleave->end &&
           interleave->queue[interleave->first].item.time <= call->entry_time)
        announce_first(interleave);
    interleave->shown = call->entry_time;
}

static bool makes_line(const struct item *item)
{
    if (item->kind != ITEM_TASK)
        return item->kind != ITEM_TOTALS;

    const struct record_task *task = RECORD_AS(task, item->record);

    return task->change == TASK_EXITED ||
           (task->change == TASK_EXECUTED && task->other_tid != task->header.tid);
}

static NOINLINE void pass_after_earlier(struct interleave *interleave, const struct item *item)
{
    if (item->kind == ITEM_CALL_FINISHED)
        make_way_for_call(interleave, item);
    else if (makes_line(item))
        make_way(interleave, item->time);
    interleave->relay.next->accept(interleave->relay.next, item);
}

/* Most calls return before any other, and soon. */
static bool ends_first_call(const struct interleave *interleave, const struct item *item)
{
    return item->kind == ITEM_CALL_FINISHED && interleave->first < interleave->end &&
           interleave->queue[interleave->first].item.call == item->call &&
           item->time - interleave->queue[interleave->first].item.time < BLOCKED_AFTER;
}

static void accept_item(struct sink *sink, const struct item *item)
{
    struct interleave *interleave = interleave_of(sink);

    if (item->kind == ITEM_CALL_ENTERED) {
        enqueue(interleave, item);
    } else if (ends_first_call(interleave, item)) {
        interleave->first++;
        interleave->shown = item->call->entry_time;
        interleave->relay.next->accept(interleave->relay.next, item);
    } else {
        pass_after_earlier(interleave, item);
    }
}

static bool tick(struct sink *sink, uint64_t now)
{
    struct interleave *interleave = interleave_of(sink);

    announce_blocked(interleave, now);
    return interleave->relay.next->tick(interleave->relay.next, now);
}

static void free_interleave(struct sink *sink)
{
    free(interleave_of(sink)->queue);
    sink_relay_free(sink);
}

struct sink *interleave_new(struct sink *next)
{
    struct interleave *interleave = xcalloc(1, sizeof(*interleave));

    sink_relay_init(&interleave->relay, next);
    interleave->relay.sink.accept = accept_item;
    interleave->relay.sink.tick = tick;
    interleave->relay.sink.free = free_interleave;
    return &interleave->relay.sink;
}
