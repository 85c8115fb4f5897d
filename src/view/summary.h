/* The view behind -s: totals by thread, by cgroup or for everything, printed at the end. */
#pragma once

#include "base/writer.h"
#include "tracefs/event_format.h"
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

#define RUNTIME_EVENT "sched:sched_stat_runtime"

/* The time on a CPU that a RUNTIME_EVENT adds to the task it fired in. */
uint64_t runtime_of_event(const struct event_format *format, const struct item *item);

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
    struct unfinished_count *unfinished;
    size_t unfinished_count;
    struct event_count *events;
    size_t event_type_count;
    uint64_t event_count, major_faults, minor_faults;
    uint64_t runtime;
};

/* `all` is the number of calls and events in all groups. */
void summary_add_text(struct text *text, const struct summary_group *group, uint64_t all,
                      const struct summary_options *options);
void summary_add_json(struct text *text, const struct summary_group *group,
                      const struct summary_options *options);
