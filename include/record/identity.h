/* The data of the chunks that say who a task is. They are part of the file format. */
#pragma once

#include <stdint.h>

enum {
    MAX_NESTED_IDS = 32, /* the kernel's limit */
    COMMAND_LINE_LIMIT = 4096,
};

/*
 * CHUNK_NESTED_IDS has one for each PID namespace of the task below the tracer's, outermost first.
 * So it is empty for a task in the tracer's own.
 */
struct nested_id {
    uint32_t namespace; /* its inode number, which the kernel uses again once it is gone */
    uint32_t pid, tid;
    uint32_t reserved;
};

/* CHUNK_NAMESPACES has a uint32_t for each: the inode number, or 0 if it is unknown. */
enum namespace_kind {
    NAMESPACE_CGROUP,
    NAMESPACE_IPC,
    NAMESPACE_MOUNT,
    NAMESPACE_NET,
    NAMESPACE_PID,
    NAMESPACE_TIME,
    NAMESPACE_USER,
    NAMESPACE_UTS,
    NAMESPACE_KINDS,
};
