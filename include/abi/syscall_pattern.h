/* The ways to name syscalls in -e: "openat", "open*", "%file", "/^open", "all", "257", "stat@32".
 */
#pragma once

#include "abi/subcalls.h"
#include "base/error.h"

enum {
    PATTERN_LIMIT = 256, /* bytes */
};

/* By ABI and number, laid out as in struct selection. */
struct syscall_set {
    bool has[ABI_OTHER + 1][CALL_COLUMNS];
    bool has_subcall[SUBCALLS];
};

static inline bool syscall_set_has(const struct syscall_set *set, const struct record_enter *enter)
{
    if (UNLIKELY(is_multiplexer(enter->abi, enter->number)))
        return set->has_subcall[subcall_of(enter)];
    return set->has[enter->abi][call_column(enter->number)];
}

/* Whether a pattern in lower case names io_uring requests as such: "uring:read", or "%uring". */
bool syscall_pattern_names_requests(const char *pattern);

/*
 * Sets `set` to what the pattern names. `machine` is that of ABI_OTHER, or NULL.
 * Fails if it is malformed, or if it names nothing and does not start with '?'.
 */
int syscall_pattern_match(const char *pattern, const char *machine, struct syscall_set *set,
                          struct error *error);

/* By its name without the '%'; or 0. */
uint32_t syscall_class_bit(const char *name);
