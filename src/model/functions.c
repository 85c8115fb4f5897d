/* How calls of functions nest. A call's key has its thread and its depth: see record/function.h. */
#include "model/functions.h"

#include "model/state.h"

static unsigned own_depth(uint64_t key)
{
    return MIN(key % (1U << CALL_DEPTH_BITS), (uint64_t)MAX_CALL_DEPTH);
}

/* The idle tasks of all CPUs are one task here, and only their keys tell them apart. */
static bool is_same_thread(const struct operation *call, uint64_t key)
{
    return call->function && call->key >> CALL_DEPTH_BITS == key >> CALL_DEPTH_BITS;
}

static struct operation *innermost(const struct task *task, uint64_t key)
{
    struct operation *call = task->operations;

    while (call && !is_same_thread(call, key))
        call = call->next;
    return call;
}

bool functions_make_way(struct model *model, const struct record *record, uint64_t key)
{
    const struct task *task = tasks_find(&model->stream.tasks, record->tid);
    const struct record_enter *enter =
        record->type == RECORD_ENTER ? RECORD_AS(enter, record) : NULL;

    for (struct operation *call; task && (call = innermost(task, key));) {
        bool is_other_caller = enter && call->key + 1 == key &&
                               call->enter->args[CALL_TIME] != enter->args[CALLER_TIME];

        if (call->key <= key && !is_other_caller && !(enter && call->key == key))
            break;
        operations_give_up(model, call);
    }
    return !enter || function_type(model, enter);
}

const struct event_type *function_type(const struct model *model, const struct record_enter *enter)
{
    return map_get(&model->event_types, (uint32_t)enter->number - FIRST_FUNCTION_NUMBER);
}

uint8_t functions_depth(const struct operation *operation)
{
    const struct operation *syscall = task_syscall(operation->task);

    if (operation->function)
        return (uint8_t)(own_depth(operation->key) +
                         (operation->enter->header.flags & CALL_IN_KERNEL && syscall &&
                          !(syscall->enter->header.flags & ENTER_HIDDEN)));

    const struct operation *caller = operation_caller(operation);

    return caller ? (uint8_t)(own_depth(caller->key) + 1) : 0;
}

void functions_execute(struct model *model, struct task *task)
{
    for (struct operation *call = task->operations, *next; call; call = next) {
        next = call->next;
        if (call->function && !(call->enter->header.flags & CALL_IN_KERNEL))
            operations_give_up(model, call);
    }
}

const struct operation *operation_caller(const struct operation *operation)
{
    bool in_kernel = operation->function && operation->enter->header.flags & CALL_IN_KERNEL;

    if (operation->kind == OPERATION_REQUEST)
        return NULL;
    for (const struct operation *outer = operation->next; outer; outer = outer->next) {
        if (outer->function ? !operation->function || is_same_thread(outer, operation->key)
                            : in_kernel && outer->kind == OPERATION_SYSCALL && !outer->has_ended &&
                                  !(outer->enter->header.flags & ENTER_HIDDEN))
            return outer;
    }
    return NULL;
}

uint64_t function_own_time(const struct operation *call)
{
    const struct chunk *raw = record_find_chunk(&call->exit->header, CHUNK_RAW);
    const struct probe_fields *fields =
        raw && raw->length >= sizeof(*fields) ? chunk_data(raw) : NULL;
    uint64_t duration = operation_duration(call);

    return duration - (fields ? MIN(fields->callee_time, duration) : 0);
}
