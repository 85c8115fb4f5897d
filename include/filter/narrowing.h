/* Drops the items that were not asked for, live and in a replay. */
#pragma once

#include "model/sink.h"
#include "selection/call_filter.h"
#include "selection/scope.h"

#define RUNTIME_EVENT "sched:sched_stat_runtime"

/* Zeroed keeps everything. */
struct narrowing {
    uint64_t least_duration; /* nanoseconds */
    bool failures_only;
    struct id_list errnos;
    char **paths; /* -P; one that ends in '/' takes in all below it */
    size_t path_count;
    bool paths_as_typed;        /* a relative one also matches the same text in any directory */
    struct id_list descriptors; /* strace's --trace-fds */
    uint64_t least_stack;       /* frames */
    uint64_t most_events;
    const char *switch_on, *switch_off;
    /* Passes on each RUNTIME_EVENT as an ITEM_TOTALS of no calls, with the run time in `total`. */
    bool reports_runtime;
    bool replay; /* no kernel has selected and filtered the events, and paths are another's */
    bool keep_signals_and_exits; /* also when -e narrows the syscalls */
};

struct narrower;

/*
 * Compiles the narrowing and the selection's filters. With `scope`, for a replay, it also keeps
 * only that scope's tasks. All three outlive it.
 */
struct narrower *narrower_new(const struct narrowing *narrowing, const struct selection *selection,
                              const struct scope *scope, struct error *error);
void narrower_free(struct narrower *narrower);

/* The part that a source can apply; or NULL. */
const struct call_filter *narrower_call_filter(const struct narrower *narrower);

/*
 * Passes on what is selected and passes, and adds what it needs to `next`'s wants. A call that is
 * judged by its result comes only as ITEM_CALL_FINISHED. Its tick returns false after the last
 * event that was asked for. An exit that is not shown comes as TASK_GONE. Owns `next`.
 */
struct sink *narrower_sink_new(struct narrower *narrower, struct sink *next);
