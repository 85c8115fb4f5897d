/* Shared by the programs that test waiting, time and IPC. */
#pragma once

#include <signal.h>
#include <sys/time.h>

#include "harness.h"

/* What the *_time64 calls of i386 take. */
struct wide_time {
    int64_t seconds, nanoseconds;
};

#define TIME(seconds, fraction) ((long[]){seconds, fraction})
#define WIDE_TIME(seconds, fraction) (&(struct wide_time){seconds, fraction})
#define SIGNALS(set) (&(uint64_t){set})
#define BIT_OF(signal) (UINT64_C(1) << ((signal)-1))
#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))

static inline void ignore_signal(int number)
{
    (void)number;
}

/* The next call that unblocks SIGUSR1 is interrupted by it. */
static inline void make_signal_pending(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    CALL(rt_sigprocmask, SIG_BLOCK, SIGNALS(BIT_OF(SIGUSR1)), NULL, 8);
    raise(SIGUSR1);
}
