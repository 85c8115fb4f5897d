/* The command that weft runs. It is forked first, and waits until the sources are ready. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct workload_user {
    const char *name; /* NULL to run as weft does */
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    int group_count;
};

/* Where weft goes when the command is to take its place as the caller's child. */
enum daemon_kind {
    DAEMON_NONE,
    DAEMON_GRANDCHILD, /* of the command */
    DAEMON_OWN_GROUP,
    DAEMON_OWN_SESSION,
};

struct workload_setup {
    char *const *argv;
    const char *argv0;  /* for the command to see, if not NULL */
    unsigned daemon;    /* enum daemon_kind */
    char **environment; /* NULL for weft's own */
    size_t environment_count;
    struct workload_user user;
    bool leaves_stdout; /* to weft: the command's own goes to standard error */
    /* Runs in the child once it is released, just before execve. Returns 0 or a negative errno. */
    int (*before_exec)(const void *context);
    const void *context;
};

/* "NAME=VALUE" sets a variable for the command, and "NAME" removes it. `change` is not copied. */
void workload_change_environment(struct workload_setup *setup, const char *change);
/* Fills in the rest from `name`, which is a user's or "UID:GID". */
int workload_find_user(struct workload_user *user, struct error *error);

struct workload {
    pid_t pid;
    int channel;
    int pidfd; /* if weft is a daemon, which cannot wait for the command; else -1 */
    char *path;
    bool released;
    bool reaped;    /* a ptrace source that collects the status sets this and `status` */
    int status;     /* as wait() gives it */
    int cannot_run; /* the status to exit with if the program could not be run; or 0 */
};

/*
 * Finds the program on PATH and forks. Call it before changing signals or limits, and before
 * starting threads. With `daemon` it returns in a new process, and this one becomes the command.
 */
int workload_prepare(struct workload *workload, const struct workload_setup *setup,
                     struct error *error);

/* Lets the child call execve, and awaits the outcome. Does nothing for NULL, or a second time. */
int workload_release(struct workload *workload, struct error *error);

/* Whether the command has ended. It is not reaped, so its pid stays its own. */
bool workload_has_ended(const struct workload *workload);

/*
 * Reaps weft's other children that have exited: the command can give it some with CLONE_PARENT.
 * Does nothing for NULL.
 */
void workload_reap_siblings(const struct workload *workload);

/* Waits for the end, frees the rest, and gives the status to exit with. Kills an unreleased one. */
int workload_finish(struct workload *workload);
