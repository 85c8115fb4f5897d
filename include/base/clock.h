/* Clocks in nanoseconds. */
#pragma once

#include <time.h>

#include "base/util.h"

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* The clock of every record. */
static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}
