/* The view behind -s: totals by thread, by cgroup or for everything, printed at the end. */
#pragma once

#include "tracefs/event_format.h"
#include "view/registry.h"
#include "view/totals.h"

enum summary_mode {
    SUMMARY_DEFAULT, /* by thread; with a histogram, in total */
    SUMMARY_BY_THREAD,
    SUMMARY_TOTAL,
    SUMMARY_BY_CGROUP,
};

struct summary_options {
    enum summary_mode mode;
    bool only, with_lines; /* -s and -S */
    bool errnos, histogram, runtime;
    bool json;
    bool is_alone; /* no lines come before it */
};

/* The time on a CPU that a RUNTIME_EVENT adds to the task it fired in. */
uint64_t runtime_of_event(const struct event_format *format, const struct item *item);

/* The table of --sched, which follows the summary. It takes every item. */
struct view *scheduling_view_new(const struct view_context *context);

struct function_totals {
    char *name;
    struct call_totals calls;
    uint64_t total; /* in which a call inside another of the same function does not count again */
    uint64_t own, unfinished;
};

struct event_count {
    char *name;
    uint64_t count;
};

/* Calls that were open when their task or the trace ended. */
struct unfinished_count {
    char name[32];
    enum abi abi;
    uint64_t count;
};

/* What the view hands to its printers. */
struct summary_group {
    uint32_t pid, tid;
    struct task_name name;
    uint64_t cgroup_id;
    char *cgroup; /* or NULL */
    struct totals totals;
    struct map functions; /* struct function_totals, by event type */
    uint64_t function_calls;
    struct unfinished_count *unfinished;
    size_t unfinished_count;
    struct event_count *events;
    size_t event_type_count;
    uint64_t event_count, major_faults, minor_faults;
    uint64_t runtime;
};

static inline uint64_t summary_group_count(const struct summary_group *group)
{
    return group->totals.count + group->function_calls + group->event_count;
}

/* For a function's ITEM_FINISHED. `recursion` has the time that each open call has been given. */
void summary_count_function(struct summary_group *group, const struct item *item,
                            struct operation_marks *recursion);
/* Most time first. The caller frees the array. */
struct function_totals **summary_sorted_functions(const struct summary_group *group);
void summary_free_functions(struct summary_group *group);

/* `all` is the number of calls and events in all groups. */
void summary_add_text(struct text *text, const struct summary_group *group, uint64_t all,
                      const struct summary_options *options);
void summary_add_json(struct text *text, const struct summary_group *group,
                      const struct summary_options *options);
