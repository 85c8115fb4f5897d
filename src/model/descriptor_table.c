#include "model/descriptor_table.h"

#include <stdlib.h>

#include "base/alloc.h"

struct file *file_new(const struct operation *opener)
{
    struct file *file = xcalloc(1, sizeof(*file));

    if (opener) {
        file->opener = opener->syscall;
        file->opener_id = opener->id;
        file->opened_at = opener->exit->header.time;
    }
    return file;
}

void file_hold(struct file **holder, struct file *file)
{
    if (file)
        file->references++;
    if (*holder && --(*holder)->references == 0) {
        text_free(&(*holder)->data);
        free(*holder);
    }
    *holder = file;
}

static void free_descriptor(void *descriptor)
{
    if (descriptor)
        file_hold(&((struct descriptor *)descriptor)->file, NULL);
    free(descriptor);
}

void table_hold(struct descriptor_table **holder, struct descriptor_table *table)
{
    if (table)
        table->references++;
    if (*holder && --(*holder)->references == 0) {
        table_forget(*holder);
        free(*holder);
    }
    *holder = table;
}

struct descriptor *table_put(struct descriptor_table *table, int fd, struct file *file,
                             enum cloexec cloexec)
{
    struct descriptor *descriptor = xmalloc(sizeof(*descriptor));

    *descriptor = (struct descriptor){.fd = fd, .cloexec = cloexec};
    file_hold(&descriptor->file, file);
    free_descriptor(map_put(&table->descriptors, (uint32_t)fd, descriptor));
    return descriptor;
}

void table_drop(struct descriptor_table *table, int fd)
{
    free_descriptor(map_remove(&table->descriptors, (uint32_t)fd));
}

void table_forget(struct descriptor_table *table)
{
    map_free(&table->descriptors, free_descriptor);
    table->is_uncertain = true;
}

struct descriptor_table *table_copy(const struct descriptor_table *table, uint64_t time,
                                    enum copy_cause cause)
{
    struct descriptor_table *copy = xcalloc(1, sizeof(*copy));
    const struct descriptor *each;

    copy->is_uncertain = table->is_uncertain;
    copy->has_unseen_ring = table->has_unseen_ring;
    FOR_EACH_MAP_VALUE(each, &table->descriptors) {
        if (each->file->valid_from > time ||
            (cause == COPY_AT_EXEC && each->cloexec != CLOEXEC_CLEAR))
            continue;

        struct descriptor *own = table_put(copy, each->fd, each->file, each->cloexec);

        *own = *each;
        own->is_inherited |= cause == COPY_AT_FORK;
        own->has_outlived_exec =
            cause == COPY_AT_EXEC || (cause != COPY_AT_FORK && each->has_outlived_exec);
    }
    return copy;
}

void table_change_range(struct descriptor_table *table, uint32_t first, uint32_t last,
                        enum range_change change)
{
    struct descriptor *each;
    int *dropped = NULL;
    size_t count = 0;

    FOR_EACH_MAP_VALUE(each, &table->descriptors) {
        if ((uint32_t)each->fd < first || (uint32_t)each->fd > last)
            continue;
        if (change == RANGE_SET_CLOEXEC)
            each->cloexec = CLOEXEC_SET;
        else if (change == RANGE_DROP || each->was_found)
            *ARRAY_PUSH(dropped, count) = each->fd;
    }
    while (count)
        table_drop(table, dropped[--count]);
    free(dropped);
}
