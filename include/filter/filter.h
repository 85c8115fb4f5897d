/* Drops the items that were not asked for, live and in a replay. */
#pragma once

#include "base/id_set.h"
#include "decode/pool.h"
#include "filter/time_range.h"
#include "model/view.h"
#include "selection/call_filter.h"
#include "selection/scope.h"

/* What script and report choose by. Each applies to the event itself, and nothing is inherited. */
struct sample_choice {
    struct id_list pids, tids, cpus;
    const char *comms;
    uint64_t start, end; /* 0 for no end */
};

/* One item of --peer. */
struct wanted_peer {
    uint16_t family, port; /* 0 for any */
    uint8_t host[16];
    size_t rules_before; /* of --inject */
};

/* Zeroed keeps everything. */
struct filter_options {
    uint64_t min_duration; /* nanoseconds */
    bool failures_only;
    bool no_idle;
    bool only_callers; /* a syscall passes only around a function that does */
    uint64_t min_gap;  /* 0 drops every gap */
    struct id_list errnos;
    bool notes_tell_failures; /* a call fails too if a note says that it delivered an errno */
    char **paths;             /* -P; one that ends in '/' takes in all below it */
    size_t path_count;
    struct wanted_peer *peers; /* a call may match either these or the paths */
    size_t peer_count;
    bool paths_as_typed; /* a relative one also matches the same text in any directory */
    bool by_descriptors; /* strace's --trace-fds */
    struct id_set descriptors;
    uint64_t min_stack; /* frames */
    uint64_t max_events;
    const char *switch_on, *switch_off;
    unsigned hidden_statuses; /* STATUS_*; with any, a call shows only once it has ended */
    bool passes_thread_execs; /* but for a thread's execve, whose status the view then judges */
    bool quiet;               /* hide signals and exits, except deaths by a signal */
    bool only_samples;        /* keep nothing but losses, and the events that pass `samples` */
    struct sample_choice samples;
    struct time_range range;
    bool serves_matcher; /* apply no --filter, and show every death by a signal: see matcher.h */
    bool replay; /* no kernel has selected and filtered the events, and paths are another's */
    bool keep_signals_and_exits; /* also when -e narrows the syscalls */
};

/* Adds the list of one --peer. */
int filter_add_peers(struct filter_options *options, const char *list, size_t rules_before,
                     struct error *error);

/* Embeds what the common path needs; the rest is in filter.c. */
struct filter {
    const struct selection *selection;
    bool judges_operations; /* by more than their number */
    bool judges_calls;      /* by more than that and their task */
    uint64_t release_at;    /* when filter_release_blocked() next has work */
};

/*
 * Compiles the options and the selection's filters. With `scope`, it also keeps only that scope's
 * tasks. All that it is given outlives it.
 */
struct filter *filter_new(const struct filter_options *options, const struct selection *selection,
                          const struct scope *scope, struct decoders *decoders,
                          struct error *error);
void filter_free(struct filter *filter);

/* The part that a source can apply; or NULL. */
const struct call_filter *filter_for_sources(const struct filter *filter);
void filter_add_wants(const struct filter *filter, struct capture_wants *wants);

bool filter_judge_operation(struct filter *filter, const struct item *item);

/* For `only_callers`: lets an open syscall pass. Returns false if it has passed already. */
bool filter_pass_caller(struct filter *filter, const struct operation *syscall);

/* Takes every ITEM_ENTERED and ITEM_FINISHED, but a function's: filter_judge_operation() does.
 * One that is judged by its result passes only then.
 */
static inline bool filter_keeps_operation(struct filter *filter, const struct item *item)
{
    return filter->judges_operations
               ? filter_judge_operation(filter, item)
               : selection_call(filter->selection, item->operation->enter) != NULL;
}

/*
 * Passes to `view` again each ITEM_ENTERED whose call is still blocked past --duration, for
 * filter_keeps_operation() to judge anew.
 */
void filter_release_blocked(struct filter *filter, uint64_t now, struct view *view);

enum filter_outcome {
    FILTER_DROPS,
    FILTER_MUTES, /* a change of a task that is out of range: only a recording needs it */
    FILTER_HIDES, /* it makes no line, but a view may need it */
    FILTER_SHOWS,
};

/* Takes every other item. */
enum filter_outcome filter_judge(struct filter *filter, const struct item *item);

/* Whether the last line that was asked for has passed. */
bool filter_is_spent(const struct filter *filter);

/* Says what never matched, and fails if a filter names a field that none of its events had. */
int filter_finish(struct filter *filter, struct error *error);
