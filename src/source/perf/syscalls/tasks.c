/* Follows forks, execs and exits for the perf backend. */
#include "source/perf/syscalls/follow.h"

static struct task *find_living(struct model *model, uint32_t tid)
{
    struct task *task = tasks_find(&model_stream(model)->tasks, tid);

    return task && !task->ended ? task : NULL;
}

static void follow_fork(struct follower *follower, struct model *model,
                        const struct record_task *change)
{
    struct task *task = model_task(model, &change->header);

    *known_since_loss(follower, task) = model_losses(model) + 1;
    exit_statuses_reset(&follower->statuses, task);
}

/* A thread that calls execve takes over the id of its leader, which has ended by now. */
static void follow_exec(struct follower *follower, struct model *model, struct record_task *change)
{
    struct task *task = model_task(model, &change->header);
    uint32_t old_tid = *executing_tid(follower, task);

    if (old_tid && find_living(model, old_tid))
        change->other_tid = old_tid;
    exit_statuses_reset(&follower->statuses, task);
}

static void follow_end(struct follower *follower, struct model *model, struct record_task *change)
{
    struct task *task = find_living(model, change->header.tid);
    int status = -1;

    if (!task)
        return;

    uint32_t executing = *executing_tid(follower, task);

    /* An execve ends the other threads as if they had exited, and the leader without a word. */
    if (executing && executing != task->tid)
        status = task->tid == change->header.pid ? -1 : 0;
    else if (follower->facts->config->wants.signals)
        status = exit_statuses_get(&follower->statuses, task);
    if (status >= 0 && follower->facts->config->wants.signals) {
        change->change = TASK_EXITED;
        change->status = status;
    }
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
