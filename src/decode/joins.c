#include "decode/joins.h"

#include <signal.h>

#include "abi/nodes.h"

/* A task that sends a signal often ends before it is delivered. */
#define SENDER_LIFETIME NS_PER_SECOND

struct joiner {
    struct arena *arena;
    const struct item *item;
    /* The id of a task that ended before this may have passed to one that is not traced. */
    uint64_t since;
    bool waits;
    const struct join *first, **last;
};

static void join_number(struct joiner *joiner, struct value *value, bool is_output)
{
    int64_t id = (int64_t)value->raw;

    if (id == 0 || id == -1 || id > INT32_MAX || id < -INT32_MAX)
        return;

    const struct task *task = tasks_find_nested(&joiner->item->stream->tasks, joiner->item->task,
                                                (uint32_t)(id < 0 ? -id : id));

    if (!task)
        return;

    /* A leader keeps its id for as long as any of its threads runs. */
    bool is_leader = task->process->leader == task;
    bool has_ended = is_leader ? !task->process->threads : task->ended;

    if (has_ended && (is_leader ? task->process->ended_at : task->ended_at) < joiner->since)
        return;

    struct join *join = arena_alloc(joiner->arena, sizeof(*join));

    *join = (struct join){(int32_t)id, task->process->pid, task->tid,
                          .is_reaped = has_ended && joiner->waits && is_output};
    memcpy(join->comm, task->comm, COMM_SIZE);
    value->join = *joiner->last = join;
    value->flags |= VALUE_JOINED;
    joiner->last = &join->next;
}

static void join_values(struct joiner *joiner, const struct value *first, bool is_output)
{
    FOR_EACH_VALUE(value, first) {
        if (value->kind == VALUE_STRUCT || value->kind == VALUE_ARRAY ||
            value->kind == VALUE_CHANGE)
            join_values(joiner, value->children, is_output || value->flags & VALUE_AT_EXIT);
        else if ((value->kind == VALUE_SIGNED || value->kind == VALUE_UNSIGNED) &&
                 (value->flags & (VALUE_IS_PROCESS | VALUE_NEVER_JOINED)) == VALUE_IS_PROCESS)
            join_number(joiner, (struct value *)value, is_output);
    }
}

const struct join *join_call(struct arena *arena, const struct item *item,
                             const struct decoded_call *call)
{
    /* A child keeps its id until it is waited for. */
    bool waits = operation_has_role(item->operation, ROLE_WAITS_IDLY) && !call->error;
    struct joiner joiner = {arena, item, waits ? 0 : item->operation->entry_time, waits,
                            .last = &joiner.first};

    join_values(&joiner, call->arguments, false);
    if (!call->error)
        join_values(&joiner, call->result, true);
    join_values(&joiner, call->detail, true);
    return joiner.first;
}

static bool may_hold_pid(uint32_t index)
{
    const struct type_node *type = &type_nodes[index];
    bool has_members = type->code == TYPE_STRUCT || type->code == TYPE_GROUP;

    if (type->flags & VALUE_IS_PROCESS || type->code == TYPE_VIA)
        return true;
    for (uint32_t i = 0; i < type->count && (has_members || type->code == TYPE_SWITCH); i++)
        if (may_hold_pid(has_members ? member_nodes[type->first + i].type
                                     : choice_nodes[type->first + i].type))
            return true;
    return type->code != TYPE_NUMBER && type->inner && may_hold_pid(type->inner);
}

bool syscall_may_have_joins(const struct syscall *syscall)
{
    return syscall && may_hold_pid(syscall->signature);
}

const struct join *join_signal(struct arena *arena, const struct item *item,
                               const struct value *info)
{
    struct joiner joiner = {arena, item, .last = &joiner.first};

    if (RECORD_AS(signal, item->record)->signal != SIGCHLD)
        joiner.since = item->time - MIN(item->time, SENDER_LIFETIME);
    join_values(&joiner, info, true);
    return joiner.first;
}
