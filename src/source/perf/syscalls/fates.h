/*
 * Works out how tasks ended. No tracepoint has the status, and the kernel delivers most fatal
 * signals as SIGKILL, so it comes from exit calls, from signals seen being sent, and from /proc.
 */
#pragma once

#include "source/perf/syscalls/backend.h"

/* Zeroed, but for the first field, is empty. */
struct fates {
    bool in_first_namespace;
    struct map by_pid, by_tid; /* statuses */
    struct map sent;           /* the last signal to each task, by the kernel's own id */
};

void fates_exit_call(struct fates *fates, const struct record_enter *enter, bool whole_process);

/* Takes a signal from the source, and makes it the one to show. False if there is none. */
bool fates_signal(struct fates *fates, struct record_signal *signal);

/* For a new task, and after an execve. */
void fates_begin(struct fates *fates, const struct record *task);

/* The status of a task that has ended, as wait() gives it; or -1. */
int fates_status(struct fates *fates, const struct record *task);

void fates_end_process(struct fates *fates, uint32_t pid);
void fates_free(struct fates *fates);
