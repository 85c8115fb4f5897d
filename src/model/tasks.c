#include "model/tasks.h"

#include <stdlib.h>

#include "base/alloc.h"

struct task *tasks_look_up(struct tasks *tasks, uint32_t tid)
{
    struct task *task = map_get(&tasks->by_tid, tid);

    if (!task) {
        task = xcalloc(1, sizeof(*task));
        task->tid = tid;
        map_put(&tasks->by_tid, tid, task);
        tasks->alive += tid != 0;
    }
    tasks->latest = task;
    return task;
}

static void free_call(struct task *task)
{
    if (task->call)
        text_free(&task->call->enter);
    free(task->call);
    task->call = NULL;
}

static void free_task(void *task)
{
    free_call(task);
    free(task);
}

void tasks_end(struct tasks *tasks, struct task *task)
{
    if (task->ended || task->tid == 0)
        return;

    uint32_t *slot = &tasks->ended[tasks->ended_count++ % ARRAY_SIZE(tasks->ended)];
    struct task *oldest = map_get(&tasks->by_tid, *slot);

    if (oldest && oldest->ended)
        free_task(map_remove(&tasks->by_tid, *slot));
    *slot = task->tid;
    free_call(task);
    task->ended = true;
    tasks->alive--;
    tasks->latest = task;
}

void tasks_revive(struct tasks *tasks, struct task *task)
{
    tasks->alive += task->ended;
    task->forked = task->just_executed = task->exited = task->ended = false;
}

void tasks_free(struct tasks *tasks)
{
    map_free(&tasks->by_tid, free_task);
}
