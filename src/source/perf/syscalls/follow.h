/* What the perf backend works out in time order: calls.c for calls, and tasks.c for their tasks. */
#pragma once

#include "abi/plan_run.h"
#include "model/model.h"
#include "source/perf/syscalls/descriptor_names.h"
#include "source/perf/syscalls/exit_statuses.h"

struct follower {
    struct plan_host host;
    const struct backend_facts *facts;
    struct descriptor_names *names; /* or NULL */
    struct exit_statuses statuses;
    struct task *task; /* whose call `host` is running a plan for */
    struct text out;
    uint32_t hidden_pid; /* the command, until it calls execve */
    bool has_seen_ring;
};

/* `names` stays the caller's. */
void follower_init(struct follower *follower, const struct backend_facts *facts,
                   struct descriptor_names *names);
void follower_destroy(struct follower *follower);

/* As `refine` in struct source. */
const struct record *follow_record(struct follower *follower, struct model *model,
                                   const struct record *record);

/* Adds what perf's own record lacks: how a task ended, and which thread called execve. */
void follow_task(struct follower *follower, struct model *model, struct record_task *change);

/* Equals the model's losses + 1 if every call of the task has been seen since the latest loss. */
static inline uint64_t *known_since_loss(struct follower *follower, struct task *task)
{
    return attachment_get(&task->attachments, follower, sizeof(uint64_t), NULL);
}

/* The thread of the task's process that is in an execve; or 0. */
static inline uint32_t *executing_tid(struct follower *follower, const struct task *task)
{
    return attachment_get(&task->process->attachments, follower, sizeof(uint32_t), NULL);
}
