/* Who a task is: its ids in other PID namespaces, its namespaces, command line and container. */
#include <stdlib.h>

#include "base/alloc.h"
#include "model/state.h"

void tasks_forget_ids(struct tasks *tasks, struct task *task)
{
    for (uint32_t i = 0; i < task->depth; i++) {
        const struct nested_id *id = &task->ids[i];
        struct map *members = map_get(&tasks->pid_namespaces, id->namespace);

        if (!members || map_get(members, id->tid) != task)
            continue;
        map_remove(members, id->tid);
        if (members->count)
            continue;
        map_free(members, NULL);
        free(map_remove(&tasks->pid_namespaces, id->namespace));
    }
    free(task->ids);
    task->ids = NULL;
    task->depth = 0;
}

static bool has_live_task(const struct map *members)
{
    const struct task *task;

    FOR_EACH_MAP_VALUE(task, members)
        if (!task->ended)
            return true;
    return false;
}

static void take_ids(struct tasks *tasks, struct task *task, const struct chunk *chunk, bool forked)
{
    uint32_t depth = chunk->length / sizeof(struct nested_id);
    size_t size = depth * sizeof(struct nested_id);

    if (depth > MAX_NESTED_IDS)
        return;
    task->has_ids = true;
    if (depth == task->depth && (!depth || memcmp(task->ids, chunk_data(chunk), size) == 0))
        return;
    tasks_forget_ids(tasks, task);
    task->ids = depth ? xmemdup(chunk_data(chunk), size) : NULL;
    task->depth = depth;
    for (uint32_t i = 0; i < depth; i++) {
        const struct nested_id *id = &task->ids[i];
        struct map *members = map_get(&tasks->pid_namespaces, id->namespace);

        /* A new namespace often gets the inode number of one that has just gone. */
        if (!members)
            map_put(&tasks->pid_namespaces, id->namespace, members = xcalloc(1, sizeof(*members)));
        else if ((forked && id->tid == 1) || !has_live_task(members))
            map_free(members, NULL);
        map_put(members, id->tid, task);
    }
}

const struct task *tasks_find_nested(const struct tasks *tasks, const struct task *user,
                                     uint32_t id)
{
    const struct map *members = map_get(&tasks->pid_namespaces, task_own_id(user)->namespace);

    return members ? map_get(members, id) : NULL;
}

static void set_command_line(struct process *process, const struct chunk *chunk)
{
    free(process->command_line);
    process->command_line = chunk ? xmemdup(chunk, sizeof(*chunk) + chunk->length) : NULL;
}

static void take_fork_time(struct process *process, const struct chunk *chunk)
{
    process->forked_at = chunk->address;
    process->has_executed = chunk->argument;
}

void identity_inherit(struct task *task, const struct task *parent)
{
    task->cgroup = parent->cgroup;
    /* Only a thread is sure to be in its parent's PID namespace. */
    if (task->process == parent->process) {
        task->has_ids |= parent->has_ids && !parent->depth;
        return;
    }
    set_command_line(task->process, parent->process->command_line);
    memcpy(task->process->container, parent->process->container, CONTAINER_ID_SIZE);
}

void identity_apply(struct model *model, struct task *task, const struct record_task *change)
{
    const char *cgroup = model_cgroup_path(model, change->header.cgroup);

    if (cgroup && !cgroup_container_id(cgroup, task->process->container))
        task->process->container[0] = '\0';
    if (change->change == TASK_EXECUTED) {
        set_command_line(task->process, NULL);
        memset(task->namespaces, 0, sizeof(task->namespaces));
    }
    FOR_EACH_CHUNK(chunk, &change->header) {
        if (chunk->kind == CHUNK_NESTED_IDS)
            take_ids(&model->stream.tasks, task, chunk, change->change == TASK_FORKED);
        else if (chunk->kind == CHUNK_NAMESPACES)
            memcpy(task->namespaces, chunk_data(chunk),
                   MIN(chunk->length, sizeof(task->namespaces)));
        else if (chunk->kind == CHUNK_COMMAND_LINE)
            set_command_line(task->process, chunk);
        else if (chunk->kind == CHUNK_FORK_TIME)
            take_fork_time(task->process, chunk);
    }
}
