#pragma once

#include <stdbool.h>

/* Whether a signal without a handler ends a process. x86 and arm64 have the same numbers. */
static inline bool is_fatal_by_default(int signal)
{
    /* All do but those from SIGCHLD to SIGTTOU, SIGURG and SIGWINCH. */
    return signal > 0 && (signal < 17 || signal > 23) && signal != 28;
}
