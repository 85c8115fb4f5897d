#include "model/operation.h"

void operation_marks_set(struct operation_marks *marks, uint64_t id, uintptr_t mark)
{
    if (marks->latest && marks->latest_id != id)
        map_put(&marks->others, marks->latest_id, (void *)marks->latest);
    if (marks->others.count)
        map_remove(&marks->others, id);
    marks->latest_id = id;
    marks->latest = mark;
}

uintptr_t operation_marks_get(const struct operation_marks *marks, uint64_t id)
{
    return marks->latest_id == id ? marks->latest : (uintptr_t)map_get(&marks->others, id);
}

uintptr_t operation_marks_take(struct operation_marks *marks, uint64_t id)
{
    uintptr_t mark = marks->latest;

    if (marks->latest_id != id)
        return marks->others.count ? (uintptr_t)map_remove(&marks->others, id) : 0;
    marks->latest = 0;
    return mark;
}

void operation_marks_free(struct operation_marks *marks)
{
    map_free(&marks->others, NULL);
}
