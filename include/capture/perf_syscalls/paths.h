/* Gives each path that a probe delivers to the argument it came from. */
#pragma once

#include "capture/perf_syscalls/backend.h"

struct call_paths {
    unsigned count;    /* delivered in this call */
    struct text first; /* of those */
};

/* Appends to the record in `out` the chunks that can be placed now. False if there are none. */
bool call_paths_add(struct call_paths *paths, const struct backend_facts *facts,
                    const struct record_enter *enter, const struct chunk *path, struct text *out);
