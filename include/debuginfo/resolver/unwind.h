/* From what was captured of a user stack to the addresses that can be trusted. */
#pragma once

#include "debuginfo/resolver/process.h"

enum {
    MAX_FRAMES = 1024
};

/* Set `wanted` and zero `count` and `is_cut`. */
struct walk {
    size_t wanted; /* at most MAX_FRAMES */
    size_t count;
    bool is_cut; /* it ended before both the outermost frame and `wanted` */
    uint64_t addresses[MAX_FRAMES];
    uint8_t steps_back[MAX_FRAMES]; /* 1 if the instruction of interest ends at the address */
};

/* Whose stack it is. */
struct walker {
    struct processes *processes;
    struct process *process; /* or NULL */
    bool in_syscall;         /* the first address follows the instruction that made the call */
};

/* From CHUNK_USER_REGISTERS and CHUNK_USER_STACK, which may be NULL. */
void unwind_copy(const struct walker *walker, const struct chunk *registers,
                 const struct chunk *stack, struct walk *walk);

/* From CHUNK_USER_CALLCHAIN, up to where it strays into code without frame pointers. */
void unwind_callchain(const struct walker *walker, const struct chunk *callchain,
                      struct walk *walk);
