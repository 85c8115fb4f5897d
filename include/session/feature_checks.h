/* The feature checks of `weft doctor`. Each traces only weft or a child of its own, and leaves
 * nothing. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Returns whether the feature works. Either way, the message says what was found. */
typedef bool feature_check(struct error *finding);

feature_check try_privileges, try_lockdown, try_btf, try_bpf_backend, try_perf_backend,
    try_ptrace_backend, try_tracefs, try_kprobes, try_uprobes, try_kernel_symbols,
    try_kernel_debuginfo, try_aux;
