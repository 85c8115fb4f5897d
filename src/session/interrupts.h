/* Takes the signals that end or steer a trace, and SIGCHLD, on a thread of its own. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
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
    bool threaded, ignores_fatal;
    pthread_t thread;
    clockid_t main_thread_clock;
    sem_t has_let_go;
};

/*
 * Call it once, after forking the command and before starting other threads. weft exits on the spot
 * if it is blocked for two seconds after SIGTERM, or at a signal that comes a second after another.
 */
void interrupts_start(struct interrupts *interrupts, const struct workload *command,
                      bool ignores_fatal);

/* The thread lets go of `interrupts` and the command. It runs on, to end a weft that is blocked. */
void interrupts_stop(struct interrupts *interrupts);
