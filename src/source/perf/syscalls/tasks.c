/* Follows forks, execs and exits for the perf backend. */
#include <sched.h>

#include "source/perf/syscalls/follow.h"

static struct task *find_living(struct model *model, uint32_t tid)
{
    struct task *task = tasks_find(&model_stream(model)->tasks, tid);

    return task && !task->ended ? task : NULL;
}

static void follow_fork(struct follower *follower, struct model *model,
                        const struct record_task *change)
{
    const struct operation *call = task_syscall(find_living(model, change->other_tid));

    *known_since_loss(follower, model_task(model, &change->header)) = model_losses(model) + 1;
    fates_begin(&follower->fates, &change->header);
    if (!follower->names)
        return;
    descriptor_names_fork(follower->names, change);
    if (!call || !operation_has_role(call, ROLE_FORKS) || call->syscall->flags == NO_ARGUMENT)
        return;

    uint64_t flags = call->enter->args[call->syscall->flags];

    if ((flags & (CLONE_FILES | CLONE_FS)) != (flags & CLONE_THREAD ? CLONE_FILES | CLONE_FS : 0)) {
        descriptor_names_distrust(follower->names, change->header.pid);
        descriptor_names_distrust(follower->names, change->other_pid);
    }
}

/* A thread that calls execve takes over the id of its leader, which has ended by now. */
static void follow_exec(struct follower *follower, struct model *model, struct record_task *change)
{
    uint32_t old_tid = *executing_tid(follower, model_task(model, &change->header));

    if (old_tid && find_living(model, old_tid))
        change->other_tid = old_tid;
    fates_begin(&follower->fates, &change->header);
    if (follower->names)
        descriptor_names_execute(follower->names, change->header.pid);
}

static void follow_end(struct follower *follower, struct model *model, struct record_task *change)
{
    const struct task *task = find_living(model, change->header.tid);
    int status = -1;

    if (!task)
        return;

    uint32_t executing = *executing_tid(follower, task);

    /* An execve ends the other threads as if they had exited, and the leader without a word. */
    if (executing && executing != task->tid)
        status = task->tid == change->header.pid ? -1 : 0;
    else if (follower->facts->config->wants.signals)
        status = fates_status(&follower->fates, &change->header);
    if (status >= 0 && follower->facts->config->wants.signals) {
        change->change = TASK_EXITED;
        change->status = status;
    }
    if (task->process->threads > 1)
        return;
    fates_end_process(&follower->fates, change->header.pid);
    if (follower->names)
        descriptor_names_end(follower->names, change->header.pid);
}

void follow_task(struct follower *follower, struct model *model, struct record_task *change)
{
    if (change->change == TASK_FORKED)
        follow_fork(follower, model, change);
    else if (change->change == TASK_EXECUTED)
        follow_exec(follower, model, change);
    else if (change->change == TASK_GONE)
        follow_end(follower, model, change);
}
