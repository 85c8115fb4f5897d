/* What debuginfo/goroutine.h has learned of a thread. */
#pragma once

#include <stdint.h>

/* Zeroed at first. It may be kept for the thread's next stack. */
struct go_thread {
    uint64_t machine, next_search;
    uint64_t start, size; /* of the used part of the goroutine's stack */
};
