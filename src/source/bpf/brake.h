/*
 * --lossless: makes traced threads wait, unnoticed, while weft is behind.
 *
 * Once a ring is half full, a thread that returns from a call asks to be seized with ptrace. When
 * it has been, it sends itself a SIGSTOP at its next return, where no call can be interrupted. The
 * brake swallows that signal, and detaches once weft has caught up. A thread that is not seized yet
 * spins at each return, for longer as the ring fills, so the brake may be late by many seconds.
 *
 * The brake is a process of its own. So it works while weft is blocked or stopped, and if weft is
 * killed it swallows the stops that are under way, which would otherwise become real ones.
 *
 * Under --inject the ptrace source has seized every thread already, and does the brake's part.
 */
#pragma once

#include "source/bpf/loader.h"

/* Zeroed is no brake, which the functions below accept. */
struct brake {
    pid_t pid;   /* 0 under --inject */
    int channel; /* a byte says that weft has caught up, and its end that the trace is over */
    struct program_status *status;
};

/* Fails with EPERM or ENOTSUP where the targets cannot be seized. */
int brake_open(struct brake *brake, const struct loaded_programs *programs,
               const struct source_config *config, struct error *error);

/* Lets the threads that wait go on. */
void brake_release(struct brake *brake);

/* Returns once no thread is held or seized. */
void brake_close(struct brake *brake);
