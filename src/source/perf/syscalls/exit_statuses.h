/*
 * Works out how tasks ended. No tracepoint has the status, and the kernel delivers most fatal
 * signals as SIGKILL, so it comes from exit calls, from signals seen being sent, and from /proc.
 * A status is an attachment of its task or process.
 */
#pragma once

#include "model/model.h"
#include "source/perf/syscalls/backend.h"

/* Zeroed, but for the first field, is empty. */
struct exit_statuses {
    bool in_first_namespace;
    /* The last signal to each task, by its id in the first PID namespace, which the model lacks. */
    struct map sent;
};

void exit_statuses_take_call(struct exit_statuses *statuses, struct task *task,
                             const struct record_enter *enter, bool whole_process);

/* Takes a signal from the source, and makes it the one to show. False if there is none. */
bool exit_statuses_take_signal(struct exit_statuses *statuses, struct model *model,
                               struct record_signal *signal);

/* For a new task, and after an execve. */
void exit_statuses_reset(struct exit_statuses *statuses, struct task *task);

/* The status of a task that has ended, as wait() gives it; or -1. */
int exit_statuses_get(struct exit_statuses *statuses, struct task *task);

void exit_statuses_free(struct exit_statuses *statuses);
