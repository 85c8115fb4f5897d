/* Limits how often a thread is searched for a runtime's data, since most threads have none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SEARCH_PERIOD UINT64_C(1000000)

/* A thread may make `burst` searches at once, and then one each period. `*next` starts as 0. */
static inline __attribute__((always_inline)) bool search_is_due(uint64_t *next, uint64_t now,
                                                                uint64_t burst)
{
    uint64_t earliest = now - burst * SEARCH_PERIOD;

    if (now < *next)
        return false;
    *next = (*next > earliest ? *next : earliest) + SEARCH_PERIOD;
    return true;
}
