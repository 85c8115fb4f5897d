/* The log of the errors that kernel functions return during a call, which BPF keeps for weft. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    LOGGED_RETURNS = 64,
};

/* A probe's cookie is its function's index in kallsyms, with these bits. */
#define RETURNS_INT (UINT64_C(1) << 32)
#define RETURNS_WORD (UINT64_C(1) << 33) /* a pointer or a long */
#define RETURNS_UNKNOWN (RETURNS_INT | RETURNS_WORD)
#define RETURNS_FROM_SYSCALL (UINT64_C(1) << 34)
#define RETURNS_ARGUMENT (UINT64_C(1) << 35) /* if that is an error pointer */

struct error_return {
    uint64_t cookie, return_address;
    uint32_t height; /* of the stack pointer in the task's stack: a caller's is greater */
    uint16_t error;
    bool was_followed;   /* its caller went on to call another function that may fail */
    bool is_tail_caller; /* of the one before it */
};

/* In the order of return. What a function made into a success or another error is taken out. */
struct return_log {
    uint64_t entry_time; /* of the call */
    uint64_t last_hook;
    uint32_t first, end; /* positions in `returns`, which wraps */
    bool is_closed;      /* the syscall's own function has returned */
    struct error_return returns[LOGGED_RETURNS];
};
