/* Follows forks, execs and exits for the pairing stage. */
#include <sched.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "source/perf/syscalls/pairing.h"

struct task *pairing_task(struct pairing *pairing, const struct record *record)
{
    struct task *task = map_get(&pairing->tasks, record->tid);

    if (task)
        return task;
    map_put(&pairing->tasks, record->tid, task = xcalloc(1, sizeof(*task)));
    if (!(task->process = map_get(&pairing->processes, record->pid)))
        map_put(&pairing->processes, record->pid,
                task->process = xcalloc(1, sizeof(struct process)));
    task->process->threads++;
    task->enter.header.pid = record->pid;
    return task;
}

static void free_task(void *memory)
{
    text_free(&((struct task *)memory)->paths.first);
    free(memory);
}

static void end_task(struct pairing *pairing, uint32_t tid)
{
    struct task *task = map_remove(&pairing->tasks, tid);

    if (!task)
        return;

    uint32_t pid = task->enter.header.pid;

    if (--task->process->threads == 0) {
        free(map_remove(&pairing->processes, pid));
        fates_end_process(&pairing->fates, pid);
        if (pairing->names)
            descriptor_names_end(pairing->names, pid);
    }
    free_task(task);
}

static void follow_fork(struct pairing *pairing, const struct record_task *news)
{
    const struct task *parent = map_get(&pairing->tasks, news->other_tid);

    end_task(pairing, news->header.tid);
    pairing_task(pairing, &news->header)->known_since_loss = pairing->losses + 1;
    fates_begin(&pairing->fates, &news->header);
    if (!pairing->names)
        return;
    descriptor_names_fork(pairing->names, news);
    if (!parent || !parent->is_in_call || !syscall_has_role(parent->syscall, ROLE_FORKS) ||
        parent->syscall->flags == NO_ARGUMENT)
        return;

    uint64_t flags = parent->enter.args[parent->syscall->flags];

    if ((flags & (CLONE_FILES | CLONE_FS)) != (flags & CLONE_THREAD ? CLONE_FILES | CLONE_FS : 0)) {
        descriptor_names_distrust(pairing->names, news->header.pid);
        descriptor_names_distrust(pairing->names, news->other_pid);
    }
}

/* A thread that calls execve takes over the id of its leader, which has ended by now. */
static void follow_exec(struct pairing *pairing, struct record_task *news)
{
    struct process *process = map_get(&pairing->processes, news->header.pid);
    uint32_t old_tid = process ? process->executing_tid : 0;

    if (old_tid && old_tid != news->header.tid && map_get(&pairing->tasks, old_tid)) {
        end_task(pairing, news->header.tid);
        map_put(&pairing->tasks, news->header.tid, map_remove(&pairing->tasks, old_tid));
        news->other_tid = old_tid;
    }
    fates_begin(&pairing->fates, &news->header);
    if (pairing->names)
        descriptor_names_execute(pairing->names, news->header.pid);
}

static void follow_end(struct pairing *pairing, struct record_task *news)
{
    const struct task *task = map_get(&pairing->tasks, news->header.tid);
    int status = -1;

    /* An execve ends the other threads as if they had exited, and the leader without a word. */
    if (task && task->process->executing_tid && task->process->executing_tid != news->header.tid)
        status = news->header.tid == news->header.pid ? -1 : 0;
    else if (task && pairing->facts->config->wants.signals)
        status = fates_status(&pairing->fates, &news->header);
    if (status >= 0 && pairing->facts->config->wants.signals) {
        news->change = TASK_EXITED;
        news->status = status;
    }
    end_task(pairing, news->header.tid);
}

void pairing_follow_task(struct pairing *pairing, struct record_task *news)
{
    if (news->change == TASK_FORKED)
        follow_fork(pairing, news);
    else if (news->change == TASK_EXECUTED)
        follow_exec(pairing, news);
    else if (news->change == TASK_GONE)
        follow_end(pairing, news);
    else
        pairing_task(pairing, &news->header);
}

void pairing_free_tasks(struct pairing *pairing)
{
    map_free(&pairing->tasks, free_task);
    map_free(&pairing->processes, free);
    fates_free(&pairing->fates);
}
