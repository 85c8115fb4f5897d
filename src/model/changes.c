/* Follows forks, execs and exits. Two sources may report the same one. */
#include "model/state.h"

static bool follow_fork(struct model *model, const struct record_task *change)
{
    struct tasks *tasks = &model->stream.tasks;
    const struct record *header = &change->header;
    struct task *task = model_task(model, header);

    if (task->forked)
        return false;
    tasks_revive(tasks, task);
    task->forked = true;

    const struct task *parent = tasks_find(tasks, change->other_tid);

    if (parent && parent != task && !header->comm[0])
        memcpy(task->comm, parent->comm, COMM_SIZE);
    if (parent && parent != task)
        identity_inherit(task, parent);
    if (header->pid == change->other_pid)
        return true;
    task->process->parent = change->other_pid;
    task->process->forked_at = header->time ? model->now : 0;
    if (model->resolver)
        mappings_fork(model, task->process, change);
    return true;
}

static bool follow_exec(struct model *model, const struct record_task *change)
{
    struct tasks *tasks = &model->stream.tasks;
    struct task *task = model_update_task(model, &change->header);
    bool is_new = !task->just_executed || change->other_tid != task->tid;

    if (task->ended)
        tasks_revive(tasks, task);
    task->just_executed = task->process->has_executed = true;
    if (model->resolver)
        mappings_execute(model, task->process, change);
    /* A thread that calls execve takes over its leader's id. */
    if (change->other_tid != task->tid) {
        struct task *thread = tasks_get(tasks, change->other_pid, change->other_tid);

        operations_abandon(model, task);
        operations_move(thread, task);
        tasks_end(tasks, thread);
    }
    functions_execute(model, task);
    return is_new;
}

static bool follow_end(struct model *model, const struct record_task *change)
{
    struct task *task = model_update_task(model, &change->header);
    bool is_new = change->change == TASK_EXITED ? !task->exited : !task->ended;

    task->ended_at = task->process->ended_at = model->now;
    for (struct operation *open = task->operations; open; open = open->next)
        open->detached = change->header.flags & TASK_DETACHED;
    task->exited |= change->change == TASK_EXITED;
    operations_abandon(model, task);
    if (is_new && change->change == TASK_EXITED && model->view->wants.signals)
        model_set_origin(model);
    return is_new;
}

void changes_apply(struct model *model, const struct record_task *change)
{
    bool ends = change->change == TASK_EXITED || change->change == TASK_GONE;
    bool is_new = true;

    if (change->change == TASK_FORKED)
        is_new = follow_fork(model, change);
    else if (change->change == TASK_EXECUTED)
        is_new = follow_exec(model, change);
    else if (ends)
        is_new = follow_end(model, change);

    struct task *task = model_update_task(model, &change->header);

    if (change->change == TASK_RENAMED && change->other_pid &&
        change->other_pid != change->header.pid)
        task->process->parent = change->other_pid;
    if (!ends)
        identity_apply(model, task, change);
    if (is_new && model->follows_files)
        files_change(model, task, change);
    if (is_new)
        model_send(model, ITEM_TASK, &change->header, task);
    else if (chunk_next(&change->header, NULL)) /* the second source may know more */
        model_send(model, ITEM_CONTEXT, &change->header, NULL);
    if (ends)
        tasks_end(&model->stream.tasks, task);
    if (ends && model->follows_files)
        files_end(task);
}
