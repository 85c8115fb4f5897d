/* Adds up the calls of probed functions. */
#include "view/summary.h"

#include "base/alloc.h"
#include "model/functions.h"

static const struct operation *outer_call_of_same(const struct operation *call)
{
    const struct operation *outer = operation_caller(call);

    while (outer && outer->function != call->function)
        outer = operation_caller(outer);
    return outer;
}

void summary_count_function(struct summary_group *group, const struct item *item,
                            struct operation_marks *recursion)
{
    const struct operation *call = item->operation, *outer = outer_call_of_same(call);
    struct function_totals *row = map_get(&group->functions, call->function->id);
    uint64_t counted = operation_marks_take(recursion, call->id);
    uint64_t duration = call->exit ? operation_duration(call) : counted;

    if (!row) {
        map_put(&group->functions, call->function->id, row = xcalloc(1, sizeof(*row)));
        row->name = xstrdup(call->function->name);
    }
    if (outer)
        operation_marks_set(recursion, outer->id,
                            operation_marks_take(recursion, outer->id) + duration);
    group->function_calls++;
    row->unfinished += !call->exit;
    if (!call->exit)
        return;

    struct durations one = durations_of_one(duration);

    durations_add(&row->calls.durations, &one);
    row->total += duration - MIN(counted, duration);
    row->own += function_own_time(call);
    if (function_errno(call))
        call_totals_count_errno(&row->calls, function_errno(call), 1);
    else
        row->calls.errors += call->exit->result < 0;
}

static int max_time_first(const void *left, const void *right)
{
    const struct function_totals *a = *(struct function_totals *const *)left;
    const struct function_totals *b = *(struct function_totals *const *)right;

    return a->total != b->total ? a->total < b->total ? 1 : -1 : strcmp(a->name, b->name);
}

struct function_totals **summary_sorted_functions(const struct summary_group *group)
{
    return (struct function_totals **)map_sorted(&group->functions, max_time_first);
}

static void free_row(void *memory)
{
    AUTO_FREE struct function_totals *row = memory;

    durations_free(&row->calls.durations);
    free(row->calls.errnos);
    free(row->name);
}

void summary_free_functions(struct summary_group *group)
{
    map_free(&group->functions, free_row);
}
