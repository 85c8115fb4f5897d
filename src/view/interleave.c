#include "view/interleave.h"

#include <stdlib.h>

#include "base/alloc.h"

struct waiting_entry {
    struct item item; /* its operation is NULL once a request has finished */
    uint64_t id;
    char comm[COMM_SIZE];
};

static COLD void make_room(struct waiting_entries *queue)
{
    size_t count = 0;

    for (size_t place = queue->first; place < queue->end; place++)
        if (queue->items[place].item.operation)
            queue->items[count++] = queue->items[place];
    queue->capacity = MAX(queue->capacity, count * 2 + 16);
    queue->items = xrealloc(queue->items, queue->capacity, sizeof(*queue->items));
    queue->first = 0;
    queue->end = count;
}

static NOINLINE void enqueue(struct waiting_entries *queue, const struct item *item)
{
    if (queue->first == queue->end)
        queue->first = queue->end = 0;
    if (queue->end == queue->capacity)
        make_room(queue);

    struct waiting_entry *waiting = &queue->items[queue->end++];

    waiting->item = *item;
    waiting->id = item->operation->id;
    memcpy(waiting->comm, item->comm, COMM_SIZE);
}

static void announce(struct interleave *interleave, const struct waiting_entry *waiting)
{
    struct item item = waiting->item;
    struct operation entered = *item.operation;

    /* The enter may have moved, and the line must be what it was before the return. */
    entered.exit = NULL;
    entered.entry_time = MAX(entered.entry_time, interleave->shown);
    item.operation = &entered;
    item.record = &entered.enter->header;
    item.comm = waiting->comm;
    item.cgroup = NULL;
    operation_marks_set(&interleave->announced, entered.id, item.record->size);
    interleave->shown = entered.entry_time;
    interleave->show(interleave, &item, (struct line_split){0});
}

static void announce_before(struct interleave *interleave, size_t place)
{
    while (interleave->calls.first < place)
        announce(interleave, &interleave->calls.items[interleave->calls.first++]);
}

static bool has_entered_by(const struct waiting_entries *queue, uint64_t time)
{
    return queue->first < queue->end && queue->items[queue->first].item.time <= time;
}

static void announce_entered_by(struct interleave *interleave, uint64_t time)
{
    while (has_entered_by(&interleave->calls, time))
        announce_before(interleave, interleave->calls.first + 1);
}

static void announce_requests(struct interleave *interleave, uint64_t time)
{
    while (has_entered_by(&interleave->requests, time)) {
        const struct waiting_entry *waiting =
            &interleave->requests.items[interleave->requests.first++];

        if (waiting->item.operation) {
            announce_entered_by(interleave, waiting->item.time);
            announce(interleave, waiting);
        }
    }
}

/* Ids rise, but for those of another input, and of entries that a filter has held back. */
static void forget_request(struct waiting_entries *queue, uint64_t id)
{
    size_t low = queue->first, high = queue->end;

    while (low < high && queue->items[low].id != id) {
        size_t middle = low + (high - low) / 2;

        if (queue->items[middle].id < id)
            low = middle + 1;
        else if (queue->items[middle].id == id)
            low = middle;
        else
            high = middle;
    }
    if (low == high)
        for (low = queue->first; low < queue->end && queue->items[low].id != id;)
            low++;
    if (low < queue->end)
        queue->items[low].item.operation = NULL;
    while (queue->first < queue->end && !queue->items[queue->first].item.operation)
        queue->first++;
}

static void make_way(struct interleave *interleave, uint64_t time)
{
    announce_before(interleave, interleave->calls.end);
    interleave->shown = time;
}

static struct line_split make_way_for_operation(struct interleave *interleave,
                                                const struct item *item)
{
    const struct operation *operation = item->operation;
    bool is_a_request = operation->kind == OPERATION_REQUEST;

    interleave_tick(&interleave->view, item->time);
    for (size_t place = interleave->calls.first; place < interleave->calls.end; place++) {
        if (interleave->calls.items[place].item.operation == operation) {
            announce_before(interleave, place);
            interleave->calls.first++;
            interleave->shown = operation->entry_time;
            return (struct line_split){0};
        }
    }

    uintptr_t shown_size = operation_marks_take(&interleave->announced, operation->id);
    struct line_split split = {
        .announced = shown_size != 0,
        .late = shown_size ? is_a_request || shown_size != operation->enter->header.size
                           : operation->untimed || operation->entry_time < interleave->shown,
    };

    if (is_a_request && !split.announced)
        forget_request(&interleave->requests, operation->id);
    if (split.announced || split.late) {
        make_way(interleave, item->time);
    } else {
        announce_entered_by(interleave, operation->entry_time);
        interleave->shown = operation->entry_time;
    }
    return split;
}

static NOINLINE void show_after_earlier(struct interleave *interleave, const struct item *item)
{
    struct line_split split = {0};

    if (item->kind == ITEM_FINISHED)
        split = make_way_for_operation(interleave, item);
    else if (item_makes_line(item))
        make_way(interleave, item->time);
    interleave->show(interleave, item, split);
}

/* Most calls return before any other, and soon. */
static bool ends_first_waiting(const struct interleave *interleave, const struct item *item)
{
    return item->kind == ITEM_FINISHED && interleave->calls.first < interleave->calls.end &&
           interleave->calls.items[interleave->calls.first].item.operation == item->operation &&
           item->time - interleave->calls.items[interleave->calls.first].item.time < BLOCKED_AFTER;
}

void interleave_accept(struct view *view, const struct item *item)
{
    struct interleave *interleave = CONTAINER_OF(view, struct interleave, view);

    if (item->kind == ITEM_ENTERED) {
        bool is_blocked = item->operation->entry_time != item->time; /* so it was held back */

        enqueue(UNLIKELY(item->operation->kind == OPERATION_REQUEST) && !is_blocked
                    ? &interleave->requests
                    : &interleave->calls,
                item);
        if (UNLIKELY(is_blocked))
            announce_before(interleave, interleave->calls.end);
    } else if (ends_first_waiting(interleave, item)) {
        interleave->calls.first++;
        interleave->shown = item->operation->entry_time;
        interleave->show(interleave, item, (struct line_split){0});
    } else {
        show_after_earlier(interleave, item);
    }
}

bool interleave_tick(struct view *view, uint64_t now)
{
    struct interleave *interleave = CONTAINER_OF(view, struct interleave, view);

    if (now >= BLOCKED_AFTER) {
        announce_requests(interleave, now - BLOCKED_AFTER);
        announce_entered_by(interleave, now - BLOCKED_AFTER);
    }
    return true;
}

void interleave_destroy(struct interleave *interleave)
{
    free(interleave->calls.items);
    free(interleave->requests.items);
    operation_marks_free(&interleave->announced);
}
