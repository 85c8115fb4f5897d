/* The model's threads and processes. Others keep what they know of one in an attachment. */
#pragma once

#include <stdbool.h>

#include "base/map.h"
#include "proc/cgroups.h"
#include "record/identity.h"
#include "record/record.h"

struct process {
    uint32_t pid;
    uint32_t parent;                     /* the pid that forked it; or 0 if that was not seen */
    size_t threads;                      /* that have not ended */
    uint64_t forked_at;                  /* or 0 if that was not seen */
    bool has_executed;                   /* as far as was seen */
    uint64_t ended_at;                   /* when its latest thread did */
    struct task *leader;                 /* or NULL; it stays for as long as any thread does */
    struct address_space *address_space; /* or NULL */
    struct chunk *command_line;          /* a CHUNK_COMMAND_LINE; or NULL */
    char container[CONTAINER_ID_SIZE];   /* as of its latest fork or exec; or empty */
    struct attachment *attachments;
    size_t references; /* tasks in the table, ended ones too */
};

struct task {
    uint32_t tid;
    char comm[COMM_SIZE];
    uint64_t cgroup; /* as of its latest record that had one */
    struct process *process;
    struct operation *operations; /* those that are open, latest first */
    struct operation *syscall;    /* the one of them that it is in; or NULL */
    struct attachment *attachments;
    /* What has been reported, so that the same change from a second source is dropped. */
    bool forked, just_executed, exited;
    bool ended;
    bool has_ids;                         /* it is known which PID namespace it is in */
    uint32_t depth;                       /* of that below the tracer's; 0 if unknown */
    struct nested_id *ids;                /* `depth` of them, outermost first */
    uint32_t namespaces[NAMESPACE_KINDS]; /* as of its fork or latest exec; 0 if unknown */
    uint64_t ended_at;
    uint32_t holds;    /* copies of items that refer to it; see tasks_release() */
    bool is_forgotten; /* only those do */
};

/* The ids that a task with a `depth` knows itself by. */
static inline const struct nested_id *task_own_id(const struct task *task)
{
    return &task->ids[task->depth - 1];
}

/* Zeroed is empty. */
struct tasks {
    struct map by_tid, processes;
    struct map pid_namespaces; /* by inode: a map of tasks by their tid there */
    struct task *latest;
    size_t alive;
    /* An ended task stays for a while, since events still fire in it. */
    uint32_t ended[1024];
    size_t ended_count;
};

/* The task, which may have ended; or NULL. */
static inline struct task *tasks_find(const struct tasks *tasks, uint32_t tid)
{
    return map_get(&tasks->by_tid, tid);
}

/* The latest task known to have had `id` in the namespace of `user`, which has a `depth`. */
const struct task *tasks_find_nested(const struct tasks *tasks, const struct task *user,
                                     uint32_t id);
void tasks_forget_ids(struct tasks *tasks, struct task *task);

struct task *tasks_look_up(struct tasks *tasks, uint32_t pid, uint32_t tid);

/* Makes the task and its process if they are new. A `pid` of 0 says nothing of a known task. */
static inline struct task *tasks_get(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct task *task = tasks->latest;

    return task && task->tid == tid && task->process->pid == pid ? task
                                                                 : tasks_look_up(tasks, pid, tid);
}

/* The task must have no open operation. This may free other tasks that have ended. */
void tasks_end(struct tasks *tasks, struct task *task);
/* For a task that turns out to go on. */
void tasks_revive(struct tasks *tasks, struct task *task);
/* For an id that a fork has used again: gives a task that has nothing of the old one. */
struct task *tasks_replace(struct tasks *tasks, uint32_t pid, uint32_t tid);

/* Ends one of a task's `holds`, which keep it from being freed. */
void tasks_release(struct tasks *tasks, struct task *task);

void tasks_free(struct tasks *tasks);

/*
 * The `size` bytes that `owner` keeps with a task or process, zeroed at first. They go with it,
 * and are then passed to `destroy` unless that is NULL. No owner sees another's.
 */
void *attachment_get(struct attachment **list, const void *owner, size_t size,
                     void (*destroy)(void *data));
