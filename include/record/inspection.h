/* CHUNK_INSPECTION: state that only strace's options show. `argument` is its kind. */
#pragma once

#include <stdint.h>

/* Only ptrace serves the last three: the task must stand still while /proc is read. */
enum inspection {
    INSPECT_EVENTFD = 1,       /* struct eventfd_state; `address` is the descriptor */
    INSPECT_SIGNALFD = 2,      /* uint64_t, bit N - 1 for signal N; likewise */
    INSPECT_NAMESPACES = 4,    /* as CHUNK_NAMESPACES, on an exit: the caller's, or its child's */
    INSPECT_TASK_CONTEXT = 8,  /* SELinux's, as text */
    INSPECT_FILE_CONTEXT = 16, /* the same; `address` is a descriptor, or where a path is */
};

struct eventfd_state {
    uint64_t count;
    int32_t id, is_semaphore; /* -1 where the kernel does not tell */
};
