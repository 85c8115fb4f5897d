/* Takes the signals that end or steer a trace, on a thread of its own. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "source/workload.h"

struct interrupts {
    int wake_fd;          /* readable once a signal has come */
    atomic_int ending;    /* the signal that asks weft to end; or 0 */
    atomic_bool snapshot; /* SIGUSR2 has come */
    /* While it runs, it gets the terminal's Ctrl-C too, and decides what that means. Or NULL. */
    const struct workload *command;
    sigset_t signals;
    bool threaded;
    pthread_t thread;
};

/*
 * Call it after forking the command and before starting other threads. If weft has not ended a
 * second after one signal, as when its output is stuck, the next one ends it on the spot.
 */
void interrupts_start(struct interrupts *interrupts, const struct workload *command);
void interrupts_stop(struct interrupts *interrupts);
