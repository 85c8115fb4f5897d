#include "view/interleave.h"

#include <stdlib.h>

#include "base/alloc.h"

struct waiting_entry {
    struct item item;
    char comm[COMM_SIZE];
};

static COLD void make_room(struct interleave *interleave)
{
    size_t count = interleave->end - interleave->first;
    size_t size = sizeof(*interleave->queue);

    interleave->capacity = MAX(interleave->capacity, count * 2 + 16);
    interleave->queue = xrealloc(interleave->queue, interleave->capacity, size);
    memmove(interleave->queue, interleave->queue + interleave->first, count * size);
    interleave->first = 0;
    interleave->end = count;
}

static NOINLINE void enqueue(struct interleave *interleave, const struct item *item)
{
    if (interleave->first == interleave->end)
        interleave->first = interleave->end = 0;
    if (interleave->end == interleave->capacity)
        make_room(interleave);

    struct waiting_entry *waiting = &interleave->queue[interleave->end++];

    waiting->item = *item;
    memcpy(waiting->comm, item->comm, COMM_SIZE);
}

static void announce_first(struct interleave *interleave)
{
    struct waiting_entry *waiting = &interleave->queue[interleave->first++];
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
    while (interleave->first < place)
        announce_first(interleave);
}

static void announce_entered_by(struct interleave *interleave, uint64_t time)
{
    while (interleave->first < interleave->end &&
           interleave->queue[interleave->first].item.time <= time)
        announce_first(interleave);
}

static void make_way(struct interleave *interleave, uint64_t time)
{
    announce_before(interleave, interleave->end);
    interleave->shown = time;
}

static struct line_split make_way_for_operation(struct interleave *interleave,
                                                const struct item *item)
{
    const struct operation *operation = item->operation;

    interleave_tick(&interleave->view, item->time);
    for (size_t place = interleave->first; place < interleave->end; place++) {
        if (interleave->queue[place].item.operation == operation) {
            announce_before(interleave, place);
            interleave->first++;
            interleave->shown = operation->entry_time;
            return (struct line_split){0};
        }
    }

    uintptr_t shown_size = operation_marks_take(&interleave->announced, operation->id);
    struct line_split split = {
        .announced = shown_size != 0,
        .late = shown_size ? shown_size != operation->enter->header.size
                           : operation->untimed || operation->entry_time < interleave->shown,
    };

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
    return item->kind == ITEM_FINISHED && interleave->first < interleave->end &&
           interleave->queue[interleave->first].item.operation == item->operation &&
           item->time - interleave->queue[interleave->first].item.time < BLOCKED_AFTER;
}

void interleave_accept(struct view *view, const struct item *item)
{
    struct interleave *interleave = CONTAINER_OF(view, struct interleave, view);

    if (item->kind == ITEM_ENTERED) {
        enqueue(interleave, item);
        if (UNLIKELY(item->operation->entry_time != item->time))
            announce_before(interleave, interleave->end); /* it was held back, and is blocked */
    } else if (ends_first_waiting(interleave, item)) {
        interleave->first++;
        interleave->shown = item->operation->entry_time;
        interleave->show(interleave, item, (struct line_split){0});
    } else {
        show_after_earlier(interleave, item);
    }
}

bool interleave_tick(struct view *view, uint64_t now)
{
    if (now >= BLOCKED_AFTER)
        announce_entered_by(CONTAINER_OF(view, struct interleave, view), now - BLOCKED_AFTER);
    return true;
}

void interleave_destroy(struct interleave *interleave)
{
    free(interleave->queue);
    operation_marks_free(&interleave->announced);
}
