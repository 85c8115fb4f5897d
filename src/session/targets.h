/* Watches for the end of the command, or of the processes and threads that were attached to. */
#pragma once

#include "selection/scope.h"
#include "source/workload.h"

struct targets {
    int wake_fd; /* readable once the command has ended; or -1, and it must be polled */
    const struct workload *command;
    bool awaits_all; /* the command is traced beside the others, and does not just time them */
    int *stat_fds;   /* of /proc: each stays with its task even if the id is used again */
    size_t count, process_count;
};

/* Fails, and names it, if a pid or tid of the scope does not exist. `command` may be NULL. */
int targets_open(struct targets *targets, const struct scope *scope, const struct workload *command,
                 struct error *error);

/* A command that only times the trace decides alone. False if there is nothing to watch. */
bool targets_have_ended(const struct targets *targets);

void targets_close(struct targets *targets);
