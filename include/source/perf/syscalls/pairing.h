/* The state of the pairing stage: pairing.c follows calls, and tasks.c the tasks that make them. */
#pragma once

#include "abi/plan_run.h"
#include "source/perf/syscalls/descriptor_names.h"
#include "source/perf/syscalls/fates.h"
#include "source/perf/syscalls/paths.h"

struct process {
    size_t threads;
    uint32_t executing_tid; /* in an execve; or 0 */
};

struct task {
    struct process *process;
    struct record_enter enter;
    struct call_paths paths;
    const struct syscall *syscall; /* of `enter`; or NULL */
    bool is_in_call, is_shown;
    uint64_t known_since_loss; /* equals `losses` + 1 if every call of the task has been seen */
};

struct pairing {
    struct relay relay;
    struct plan_host host;
    const struct backend_facts *facts;
    struct descriptor_names *names;
    struct fates fates;
    struct map tasks, processes;
    struct text out;
    uint32_t hidden_pid; /* the command, until it calls execve */
    uint64_t losses;
};

/* The task that made a record; a new one if it is not known. */
struct task *pairing_task(struct pairing *pairing, const struct record *record);

/* Adds what perf's own record lacks: how a task ended, and which thread called execve. */
void pairing_follow_task(struct pairing *pairing, struct record_task *news);

void pairing_free_tasks(struct pairing *pairing);
