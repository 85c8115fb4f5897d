/* Keeps a system-wide trace from feeding on its own output. */
#pragma once

#include "selection/scope.h"
#include "selection/selection.h"

/*
 * Adds to `scope->excluded` the processes that relay what is written to `output_fd` (a pipe's
 * readers, a terminal, tmux, sshd), if the selected events would feed on it. Names them in a
 * notice. Leaves alone those in `scope->pids`.
 */
void feedback_exclude(struct scope *scope, const struct selection *selection, int output_fd);
