#include "model/tasks.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "debuginfo/resolver.h"

struct attachment {
    struct attachment *next;
    const void *owner;
    void (*destroy)(void *data);
    uint64_t data[];
};

void *attachment_get(struct attachment **list, const void *owner, size_t size,
                     void (*destroy)(void *data))
{
    while (*list && (*list)->owner != owner)
        list = &(*list)->next;
    if (UNLIKELY(!*list)) {
        *list = xcalloc(1, sizeof(**list) + size);
        (*list)->owner = owner;
        (*list)->destroy = destroy;
    }
    return (*list)->data;
}

static void free_attachments(struct attachment *attachment)
{
    for (struct attachment *next; attachment; attachment = next) {
        next = attachment->next;
        if (attachment->destroy)
            attachment->destroy(attachment->data);
        free(attachment);
    }
}

static void join_process(struct tasks *tasks, struct task *task, uint32_t pid)
{
    struct process *process = map_get(&tasks->processes, pid);

    if (!process) {
        map_put(&tasks->processes, pid, process = xcalloc(1, sizeof(*process)));
        process->pid = pid;
    }
    task->process = process;
    process->references++;
    process->threads += !task->ended;
    if (task->tid == pid)
        process->leader = task;
}

static void leave_process(struct tasks *tasks, struct task *task)
{
    struct process *process = task->process;

    process->threads -= !task->ended;
    if (process->leader == task)
        process->leader = NULL;
    if (--process->references)
        return;
    if (map_get(&tasks->processes, process->pid) == process)
        map_remove(&tasks->processes, process->pid);
    free_attachments(process->attachments);
    address_space_free(process->address_space);
    free(process->command_line);
    free(process);
}

struct task *tasks_look_up(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct task *task = tasks_find(tasks, tid);

    if (!task) {
        map_put(&tasks->by_tid, tid, task = xcalloc(1, sizeof(*task)));
        task->tid = tid;
        tasks->alive += tid != 0;
        join_process(tasks, task, pid);
    } else if (pid && task->process->pid != pid) {
        leave_process(tasks, task);
        join_process(tasks, task, pid);
    }
    return tasks->latest = task;
}

static void free_task(struct tasks *tasks, struct task *task)
{
    if (tasks->latest == task)
        tasks->latest = NULL;
    if ((task->is_forgotten = task->holds)) {
        if (!task->process->threads && map_get(&tasks->processes, task->tid) == task->process)
            map_remove(&tasks->processes, task->tid);
        return;
    }
    tasks->alive -= !task->ended && task->tid;
    free_attachments(task->attachments);
    tasks_forget_ids(tasks, task);
    leave_process(tasks, task);
    free(task);
}

void tasks_release(struct tasks *tasks, struct task *task)
{
    if (--task->holds == 0 && task->is_forgotten)
        free_task(tasks, task);
}

static bool is_still_needed(const struct task *task)
{
    return !task->ended || (task->process->leader == task && task->process->threads);
}

static void remember_ended(struct tasks *tasks, const struct task *task, const struct task *in_use)
{
    uint32_t *slot = &tasks->ended[tasks->ended_count++ % ARRAY_SIZE(tasks->ended)];
    struct task *oldest = tasks_find(tasks, *slot);

    if (oldest && oldest != task && oldest != in_use && !is_still_needed(oldest))
        free_task(tasks, map_remove(&tasks->by_tid, *slot));
    *slot = task->tid;
}

void tasks_end(struct tasks *tasks, struct task *task)
{
    const struct task *leader = task->process->leader;

    if (task->ended || task->tid == 0)
        return;
    task->ended = true;
    tasks->alive--;
    if (--task->process->threads == 0 && leader && leader != task)
        remember_ended(tasks, leader, task);
    remember_ended(tasks, task, NULL);
}

void tasks_revive(struct tasks *tasks, struct task *task)
{
    tasks->alive += task->ended;
    task->process->threads += task->ended;
    task->forked = task->just_executed = task->exited = task->ended = false;
}

struct task *tasks_replace(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    free_task(tasks, map_remove(&tasks->by_tid, tid));
    /* Ended threads may still hold the process that had this pid. */
    if (pid == tid)
        map_remove(&tasks->processes, pid);
    return tasks_look_up(tasks, pid, tid);
}

void tasks_free(struct tasks *tasks)
{
    struct task *task;

    FOR_EACH_MAP_VALUE(task, &tasks->by_tid) {
        task->holds = 0;
        free_task(tasks, task);
    }
    map_free(&tasks->by_tid, NULL);
    map_free(&tasks->processes, NULL);
    map_free(&tasks->pid_namespaces, NULL);
}
