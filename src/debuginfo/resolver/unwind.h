/* From what was captured of a user stack to the addresses that can be trusted. */
#pragma once

#include "debuginfo/resolver/address_space.h"

enum {
    MAX_FRAMES = 1024
};

/* Set the first three, and zero `count` and `is_cut`. */
struct callchain {
    size_t wanted;                  /* at most MAX_FRAMES */
    const struct chunk *returns;    /* CHUNK_RETURN_ADDRESSES; or NULL */
    const struct chunk *left_stack; /* CHUNK_GOROUTINE_STACK; or NULL */
    size_t count;
    bool is_cut; /* it ended before both the outermost frame and `wanted` */
    uint64_t addresses[MAX_FRAMES];
    uint64_t stack_pointers[MAX_FRAMES]; /* 0 where unknown */
    uint8_t steps_back[MAX_FRAMES];      /* 1 if the instruction of interest ends at the address */
};

/* From CHUNK_USER_REGISTERS and CHUNK_USER_STACK, which may be NULL. */
void unwind_copy(const struct stack_owner *owner, const struct chunk *registers,
                 const struct chunk *stack, struct callchain *chain);

/* From CHUNK_USER_CALLCHAIN, up to where it strays into code without frame pointers. */
void unwind_callchain(const struct stack_owner *owner, const struct chunk *callchain,
                      struct callchain *chain);
