/* What /proc says about tasks. A task may end at any moment, so each of these can fail. */
#pragma once

#include <stdbool.h>

#include "base/parse.h"
#include "record/record.h"

struct proc_status {
    char state; /* 'R', 'S', 'Z', ... */
    uint32_t pid, parent, tracer;
    uint32_t uid, effective_uid;
    uint64_t ignored_signals, caught_signals; /* bit N - 1 for signal N */
};

/* Whether /proc is mounted, and numbers tasks as this process does. */
bool proc_is_ours(void);

/* Adds the numbers that name entries of a directory. Returns 0 or a negative errno. */
int proc_list(struct id_list *ids, const char *path_format, ...) PRINTF_LIKE(2);

bool proc_read_status(uint32_t tid, struct proc_status *status);

/* Leaves `comm` as it was on failure. */
bool proc_read_comm(uint32_t tid, char comm[COMM_SIZE]);

/* Reads all of it, or fails. It needs no stop, and never waits for a userfaultfd's handler. */
bool proc_read_memory(uint32_t tid, uint64_t address, void *bytes, size_t size);

enum proc_stat_field {
    PROC_STAT_TERMINAL = 7,
    PROC_STAT_USER_TIME = 14, /* in clock ticks, as is the next */
    PROC_STAT_SYSTEM_TIME = 15,
    PROC_STAT_THREADS = 20,
    PROC_STAT_START_TIME = 22, /* in clock ticks of CLOCK_BOOTTIME */
    PROC_STAT_CPU = 39,
    PROC_STAT_EXIT_CODE = 52,
};

/* A number from /proc/TID/stat; or -1. */
int64_t proc_read_stat(uint32_t tid, enum proc_stat_field field);

/* The task's path in cgroup2, for the caller to free; or NULL. */
char *proc_read_cgroup(uint32_t tid);

/* Adds the children of the listed processes, and theirs; but never this process. */
void proc_add_descendants(struct id_list *family);
