/*
 * Keeps the programs exact on a kernel whose tracepoints can be preempted, as they can since 7.0.
 *
 * While a task is preempted inside a program, such a kernel skips that program for every other task
 * on the CPU; a later kernel lets them in, to share its scratch. A second copy can be preempted
 * too. So the work moves to places where the kernel still disables preemption:
 *
 *   calls    The programs run from the perf events of the same tracepoints.
 *   forks    sched_wakeup_new, under the run queue's lock.
 *   execs    The call's return stands in for a skipped on_exec.
 *   exits    A copy on the perf event stands in, and for that one a copy on sched_process_free.
 *   signals  Their tracepoints are under the signal lock anyway.
 *
 * The kernel still skips a perf event's program while a task is preempted in a map operation of
 * bpf(2) on that CPU. Only programs_skipped_runs() tells of that.
 */
#pragma once

#include "source/bpf/kernel_btf.h"
#include "source/bpf/shared.h"

enum {
    PREEMPTION_NAMES = 3,
};

/* Writes what preemption_find() needs from the kernel's BTF. */
void preemption_name(struct kernel_name names[PREEMPTION_NAMES]);

/* Sets `is_preemptible` and `runs_overlap`. */
void preemption_find(struct program_settings *settings,
                     const struct kernel_name names[PREEMPTION_NAMES]);

/* Whether the kernel preempts its own code, as under preempt=full. True if that cannot be read. */
bool kernel_may_preempt(void);

/* Opens a tracepoint's perf event by its "GROUP/NAME". It stays disabled. Returns it, or -1. */
int open_tracepoint_event(const char *tracefs, const char *path);
