/* Follows an errno from a syscall's own function inwards, through a log of returns. */
#pragma once

#include "debuginfo/kallsyms.h"
#include "returns.h"

struct kernel_functions {
    struct kallsyms *symbols;
    uint64_t *cookies; /* for each symbol; without a bit of RETURNS_UNKNOWN if it gives no errno */
};

struct errno_chain {
    /* Outermost first. Each called the next, and returned its errno. */
    const struct kallsym *functions[LOGGED_RETURNS];
    size_t count; /* 0 if the syscall's own function was not seen to return the errno */
    /* Returned the same errno inside the innermost, which may have passed it on or handled it. */
    const struct kallsym *earlier[LOGGED_RETURNS];
    size_t earlier_count;
    bool is_cut; /* the log has lost what came before the innermost */
};

struct errno_chain errno_chain_find(const struct kernel_functions *kernel,
                                    const struct return_log *log, int error);

/* Without the compiler's suffix for a clone or a part, such as ".isra.0" or ".cold". */
size_t source_name_length(const struct kallsym *function);
bool is_same_function(const struct kallsym *a, const struct kallsym *b);
