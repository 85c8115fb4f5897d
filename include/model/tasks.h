/* The tracker's table of threads. */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "model/sink.h"

/* Apart from its task, because an execve can move it to another. */
struct open_call {
    struct call call;
    struct text enter;
    bool is_open;
};

struct task {
    uint32_t tid;
    char comm[COMM_SIZE];
    struct open_call *call; /* or NULL before its first */
    /* What has been reported, so that a second source's word of it is dropped. */
    bool forked, just_executed, exited;
    bool ended;
};

/* Zeroed is empty. */
struct tasks {
    struct map by_tid;
    struct task *latest;
    size_t alive;
    /* An ended task stays for a while, since events still fire in it. */
    uint32_t ended[1024];
    size_t ended_count;
};

/* Makes the task if it is new. */
struct task *tasks_look_up(struct tasks *tasks, uint32_t tid);

static inline struct task *tasks_get(struct tasks *tasks, uint32_t tid)
{
    return tasks->latest && tasks->latest->tid == tid ? tasks->latest : tasks_look_up(tasks, tid);
}

/* The task must have no open call. It may free another ended task. */
void tasks_end(struct tasks *tasks, struct task *task);
/* For an id that is in use again. */
void tasks_revive(struct tasks *tasks, struct task *task);

void tasks_free(struct tasks *tasks);
