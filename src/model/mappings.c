/* Keeps each process's address space, and names a record's addresses from it. */
#include "model/state.h"

/* Events still fire in a task after its exit is reported. */
#define AFTERLIFE NS_PER_SECOND

static struct address_space *space_of(struct model *model, struct process *process)
{
    if (!process->address_space)
        process->address_space = address_space_new(model->resolver, process->pid);
    return process->address_space;
}

void mappings_fork(struct model *model, struct process *child, const struct record_task *change)
{
    const struct process *parent = map_get(&model->stream.tasks.processes, change->other_pid);

    address_space_free(child->address_space);
    child->address_space =
        address_space_fork(model->resolver, parent ? parent->address_space : NULL, &change->header);
}

void mappings_execute(struct model *model, struct process *process,
                      const struct record_task *change)
{
    address_space_exec(space_of(model, process), &change->header);
}

/* Most calls and events have no stack and no symbol to name. */
static bool has_nothing_to_name(const struct record *record)
{
    if (record->type != RECORD_ENTER && record->type != RECORD_EXIT && record->type != RECORD_EVENT)
        return false;
    FOR_EACH_CHUNK(chunk, record)
        if (chunk->kind > CHUNK_DESCRIPTOR && chunk->kind != CHUNK_RAW &&
            chunk->kind != CHUNK_OPERATION)
            return false;
    return true;
}

const struct record *mappings_resolve(struct model *model, const struct record *record)
{
    const struct process *process = NULL;

    if (has_nothing_to_name(record))
        return record;
    if (record->type == RECORD_MAPPING && !(record->flags & MAPPING_KERNEL))
        address_space_add_mapping(space_of(model, model_task(model, record)->process), record);
    else if (record->size > record_fixed_size[record->type])
        process = map_get(&model->stream.tasks.processes, record->pid);
    record = resolver_resolve(model->resolver, process ? process->address_space : NULL, record);
    return record->type == RECORD_EXIT || record->type == RECORD_GAP
               ? side_stacks_add(model, record)
               : record;
}

void model_tick(struct model *model, uint64_t now)
{
    const struct tasks *tasks = &model->stream.tasks;
    const size_t kept = ARRAY_SIZE(tasks->ended);

    if (!model->resolver)
        return;
    model->unmapped = MAX(model->unmapped, tasks->ended_count - MIN(tasks->ended_count, kept));
    for (; model->unmapped < tasks->ended_count; model->unmapped++) {
        const struct task *task = tasks_find(tasks, tasks->ended[model->unmapped % kept]);

        if (!task || task->process->threads)
            continue;
        if (now <= task->process->ended_at + AFTERLIFE)
            break;
        address_space_free(task->process->address_space);
        task->process->address_space = NULL;
    }
    resolver_tick(model->resolver, now);
}

void model_expect_mapping(struct model *model, const struct record *record)
{
    resolver_hold_file(model->resolver, record);
}

bool model_names_addresses(const struct model *model)
{
    return model->resolver;
}
