#include "session/held_items.h"

/* Followed by the item's record, its operation's enter if that is another, and its cgroup. */
struct held_item {
    struct item item;
    struct operation operation;
    char comm[COMM_SIZE];
    uint32_t size, enter_size;
};

void held_items_add(struct held_items *held, const struct item *item)
{
    const struct operation *operation = item->operation;
    size_t enter_size =
        operation && item->record != &operation->enter->header ? operation->enter->header.size : 0;
    size_t cgroup_size = item->cgroup ? strlen(item->cgroup) + 1 : 0;
    size_t size = sizeof(struct held_item) + item->record->size + enter_size + ALIGN8(cgroup_size);

    if (held->first > held_items_size(held)) {
        memmove(held->bytes.data, held->bytes.data + held->first, held_items_size(held));
        held->bytes.length -= held->first;
        held->first = 0;
    }

    struct held_item *copy = (void *)text_reserve(&held->bytes, size);
    char *end = mempcpy(copy + 1, item->record, item->record->size);

    held->bytes.length += size;
    copy->item = *item;
    copy->size = (uint32_t)size;
    copy->enter_size = (uint32_t)enter_size;
    memcpy(copy->comm, item->comm, COMM_SIZE);
    if (operation) {
        copy->operation = *operation;
        copy->operation.next = NULL; /* The task's other operations may be gone by then. */
    }
    if (enter_size)
        end = mempcpy(end, operation->enter, enter_size);
    if (cgroup_size)
        memcpy(end, item->cgroup, cgroup_size);
    if (item->task)
        item->task->holds++;
}

/* The bytes may have moved, so the pointers are set only now. */
struct item *held_items_first(struct held_items *held)
{
    if (!held_items_size(held))
        return NULL;

    struct held_item *copy = (void *)(held->bytes.data + held->first);
    struct item *item = &copy->item;

    item->record = (const void *)(copy + 1);
    item->comm = copy->comm;

    const char *after = (const char *)item->record + item->record->size;

    if (item->cgroup)
        item->cgroup = after + copy->enter_size;
    if (item->operation) {
        item->operation = &copy->operation;
        copy->operation.enter = RECORD_AS(enter, copy->enter_size ? after : (char *)(copy + 1));
        if (copy->operation.exit)
            copy->operation.exit = RECORD_AS(exit, item->record);
    }
    return item;
}

void held_items_drop_first(struct held_items *held)
{
    const struct held_item *copy = (void *)(held->bytes.data + held->first);

    if (copy->item.task)
        tasks_release((struct tasks *)&copy->item.stream->tasks, copy->item.task);
    held->first += copy->size;
}
