/* The command that weft runs. It is forked first, and waits until the sources are ready. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct workload_setup {
    char *const *argv;
    char *const *environment; /* NULL for weft's own */
    /* Runs in the child once it is released, just before execve. Returns 0 or a negative errno. */
    int (*before_exec)(const void *context);
    const void *context;
};

struct workload {
    pid_t pid;
    int channel;
    char *path;
    bool released;
    bool reaped;    /* a ptrace source that collects the status sets this and `status` */
    int status;     /* as wait() gives it */
    int cannot_run; /* the status to exit with if the program could not be run; or 0 */
};

/*
 * Finds the program on PATH and forks. Call it before changing signals or limits, and before
 * starting threads.
 */
int workload_prepare(struct workload *workload, const struct workload_setup *setup,
                     struct error *error);

/* Lets the child call execve, and waits for the outcome. Does nothing for NULL, or a second time.
 */
int workload_release(struct workload *workload, struct error *error);

/* Whether the command has ended. It is not reaped, so its pid stays its own. */
bool workload_has_ended(const struct workload *workload);

/*
 * Reaps weft's other children that have exited: the command can give it some with CLONE_PARENT.
 * Does nothing for NULL.
 */
void workload_reap_siblings(const struct workload *workload);

/* Waits for the end, frees the rest, and gives the status to exit with. One never released ends. */
int workload_finish(struct workload *workload);
