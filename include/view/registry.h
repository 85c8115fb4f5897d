/*
 * The views that `weft trace` offers. To add one, define its struct in a file of src/view/ and add
 * a line here. Its options, --help and the completions follow.
 */
#pragma once

#include "base/option.h"
#include "base/writer.h"
#include "decode/pool.h"
#include "format/options.h"

/* Each is a `const struct line_format NAME_line_format`, for --format NAME. The default is first.
 */
#define FOR_EACH_LINE_FORMAT(X) \
    X(perf)                     \
    X(strace)                   \
    X(json)                     \
    X(short)

/* Each is a `const struct view_type NAME_view_type`, and finishes in this order. */
#define FOR_EACH_VIEW_TYPE(X) \
    X(summary)                \
    X(by)                     \
    X(tree)                   \
    X(leaks)                  \
    X(seccomp_profile)        \
    X(plot)                   \
    X(top)                    \
    X(timeline)               \
    X(flame)

/* The events that --sched reads. */
#define RUNTIME_EVENT "sched:sched_stat_runtime"
#define SCHEDULING_EVENT "weft:scheduling"

/* What a view is opened with. The output and the decoders outlive the view. */
struct view_context {
    struct writer *output; /* The session flushes it at every tick, and closes it. */
    const struct line_options *lines;
    struct decoders *decoders;
    bool json;       /* tables are wanted as JSON Lines */
    bool has_lines;  /* a line format writes to the trace's output too */
    bool has_header; /* that, or another view, writes the first line of JSON there */
    bool is_live;
    bool ends_early;     /* at --to, though ticks and ITEM_CONTEXT go on for a while */
    unsigned spare_cpus; /* that weft may use, besides one */
};

struct line_format {
    struct view *(*open)(const struct view_context *context);
    bool is_json;
};

/* What a view does to the lines. Among views, the later one here wins. */
enum line_effect {
    LINES_UNCHANGED,
    LINES_ONLY_TO_FILE, /* they are left out unless -o is given */
    LINES_REPLACED,
    LINES_KEPT,
};

/* What a view's options ask of the session. Zeroed is a view that is not wanted. */
struct view_request {
    const char *option; /* that asks for the view, for messages; or NULL */
    const char *file;   /* its own output; or NULL for that of the trace */
    const char *event;  /* a tracepoint that it needs, as ITEM_CONTEXT unless -e shows it */
    enum line_effect lines;
    bool needs_stacks, needs_scheduling;
    bool needs_roots;          /* of those stacks, so as many frames as can be had */
    bool needs_opening_stacks; /* only those of the calls that may make a descriptor */
    bool needs_memory;         /* what arguments point to */
    bool needs_all_calls;
    bool needs_all_syscalls; /* but any scope will do */
    bool takes_screen;
};

struct view_type {
    struct option_group options; /* OPTION_GROUP_OF() its `settings`, which start zeroed */
    int (*request)(const void *settings, struct view_request *request, struct error *error);
    struct view *(*open)(const void *settings, const struct view_context *context,
                         struct error *error);
};

#define DECLARE_LINE_FORMAT(name) extern const struct line_format name##_line_format;
#define DECLARE_VIEW_TYPE(name) extern const struct view_type name##_view_type;
FOR_EACH_LINE_FORMAT(DECLARE_LINE_FORMAT)
FOR_EACH_VIEW_TYPE(DECLARE_VIEW_TYPE)
