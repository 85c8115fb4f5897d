/* Follows attached tasks from stop to stop. All of it runs on the one thread that attached. */
#pragma once

#include <time.h>

#include "source/ptrace/reporter.h"

struct task_stop {
    uint32_t tid;
    int status; /* as wait() gives it */
    uint64_t system_time;
    uint64_t cpu_time; /* of a process that has ended, if that is wanted; or 0 */
};

struct tracer {
    struct reporter reporter;
    struct tracees tracees; /* changes only while the queue is locked */

    struct task_stop *batch;
    size_t batch_count;
    struct task_stop *early_stops; /* new tasks that stopped before their parent told of them */
    size_t early_stop_count;
    uint64_t adoption_time; /* when they have waited long enough; or 0 */
    uint32_t poll_interval, waits_until_poll;

    uint64_t next_release; /* no injected delay ends, and no adoption is due, before this; or 0 */
    timer_t alarm;         /* interrupts the thread's wait from then on */
    bool has_alarm;

    bool command_was_reaped;
    int command_status;
};

/* A child inherits the seccomp filter, and so needs a tracer even if it is not traced. */
static inline bool follows_children(const struct source_config *config)
{
    return !config->scope->no_inherit || config->seccomp;
}

/* Attaches to the targets of the scope, which run on. The calling thread becomes their tracer. */
int attach_targets(struct tracees *tracees, const struct source_config *config,
                   struct error *error);

/* Stops every task once, so that its syscalls stop from then on. */
void tracer_begin_reporting(struct tracer *tracer);

/*
 * Handles the stops that there are; with `may_block`, waits for one or for a signal first.
 * Returns false once no task is left.
 */
bool tracer_step(struct tracer *tracer, bool may_block);

/* Resumes the tasks whose injected delays end by `time`. */
void tracer_release(struct tracer *tracer, uint64_t time);

void tracer_destroy(struct tracer *tracer);
