/* strace's lines and its -c table, with all of its options. */
#pragma once

#include "abi/syscall_pattern.h"
#include "base/file.h"
#include "base/id_set.h"
#include "base/parse.h"
#include "format/strace/style.h"
#include "view/registry.h"

enum {
    STRACE_DEFAULT_COLUMN = 40,
};

enum {
    QUIET_ATTACH = 1,
    QUIET_EXIT = 2,
    QUIET_PATH_RESOLUTION = 4,
    QUIET_PERSONALITY = 8,
    QUIET_THREAD_EXECVE = 16,
};

enum strace_clock {
    STRACE_CLOCK_NONE,
    STRACE_CLOCK_DAY,
    STRACE_CLOCK_UNIX,
    STRACE_CLOCK_MONOTONIC,
};

enum strace_prefix {
    PREFIX_IF_SEVERAL, /* "[pid  1234] " while more than one task is traced */
    PREFIX_BRACKETS,   /* the same on every line */
    PREFIX_COLUMN,     /* "1234  " */
    PREFIX_NONE,
};

/* Zeroed is strace's default, but for `column` and the limits in `decode`. */
struct strace_options {
    struct decode_options decode; /* its `verbose` is ignored */
    struct strace_style style;
    struct syscall_set unabbreviated, terse, raw;
    struct id_set read_dumps, write_dumps;

    enum strace_prefix prefix;
    enum strace_clock clock;
    bool relative_times, durations, numbers, ips, cpus, argument_names, namespaces;
    bool colours;
    unsigned clock_digits, relative_digits, duration_digits;
    uint64_t column;
    bool why; /* show notes */
    bool print_formats;

    unsigned quiet;
    unsigned hidden_statuses; /* for the calls of filter_options.passes_thread_execs */
    uint64_t hidden_signals;  /* bit N - 1 for signal N */
    bool ignored_signals;     /* show them too */
    bool remarks_only;        /* -c: no lines but those about attaching and detaching */
    struct id_list attached;  /* -p */
    uint64_t call_limit;      /* --syscall-limit; or 0 */

    const char *separate_files; /* -ff: each task writes to this name, a dot and its id */
    enum existing_file existing;
};

/*
 * `options` is copied, but what it points to outlives the view. With `separate_files`, the
 * output takes only what belongs to no task.
 */
struct view *strace_view_open(const struct view_context *context,
                              const struct strace_options *options);

/* Says on standard error what a path of -P resolves to, if that is another. */
void strace_mention_path(const struct strace_options *options, const char *path);

enum strace_column {
    COLUMN_NONE,
    COLUMN_PERCENT,
    COLUMN_TOTAL,
    COLUMN_SHORTEST,
    COLUMN_LONGEST,
    COLUMN_AVERAGE,
    COLUMN_WALL_TOTAL, /* the four above, but always by the clock on the wall */
    COLUMN_WALL_SHORTEST,
    COLUMN_WALL_LONGEST,
    COLUMN_WALL_AVERAGE,
    COLUMN_CALLS,
    COLUMN_ERRORS,
    COLUMN_NAME,
    COLUMN_END,
};

struct strace_table {
    enum strace_column order;
    enum strace_column columns[COLUMN_END]; /* up to COLUMN_NONE; empty for the usual ones */
    bool wall_clock;   /* count the time from entry to return, and not system time */
    uint64_t overhead; /* nanoseconds to take off each call */
};

/* Prints the -c table at the end. */
struct view *strace_summary_new(struct writer *writer, const struct strace_table *table);
