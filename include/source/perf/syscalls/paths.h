/* Gives each path that a probe delivers to the argument it came from, live and in perf's files. */
#pragma once

#include "model/tasks.h"
#include "record/chunks.h"

/* rename(), link() and symlink() look up their two paths in an order that the compiler chose. */
enum path_order {
    PATHS_IN_UNKNOWN_ORDER,
    PATHS_IN_ORDER,
    PATHS_REVERSED,
    PATHS_BY_ADDRESS, /* the probe also delivers where each was */
};

struct call_paths {
    unsigned count;    /* delivered in this call */
    struct text first; /* of those */
};

/* Those of the call that a task is in, or was in last. Reset them at each entry. */
struct call_paths *call_paths_of(struct task *task);

static inline void call_paths_reset(struct call_paths *paths)
{
    paths->count = 0;
    paths->first.length = 0;
}

/*
 * Appends to the record in `out` the chunks that can be placed now. False if there are none.
 * `path` has the length of `bytes`, and their address if that is known.
 */
bool call_paths_add(struct call_paths *paths, enum path_order order,
                    const struct record_enter *enter, const struct chunk *path, const void *bytes,
                    struct text *out);

/* Whether this call's paths can be placed only by one who knows the order. */
bool call_paths_need_order(const struct record_enter *enter);
