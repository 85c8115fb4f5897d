/* One run of the pipeline, live or from recordings: any inputs into any views. */
#pragma once

#include "base/file.h"
#include "base/writer.h"
#include "debuginfo/resolver.h"
#include "filter/filter.h"
#include "source/source.h"
#include "view/registry.h"

enum blocked_signals {
    BLOCK_NO_SIGNALS,
    BLOCK_FATAL_SIGNALS,
    BLOCK_SUSPENSION_TOO,
};

/* How far -B or -A reaches. At most one is not 0. */
struct context_reach {
    uint64_t lines, time;
    bool is_given;
};

struct context_options {
    struct context_reach before, after;
    bool keeps_all; /* matches only trigger a flight recorder */
};

/* Whether --failure and its kin tell what matches, and do not narrow the trace. */
static inline bool context_is_wanted(const struct context_options *options)
{
    return options->before.is_given || options->after.is_given || options->keeps_all;
}

struct probe_options {
    const char *methods, *binary; /* a struct whose functions are probed, and where */
    const char *fields;           /* its members */
    uint64_t max_probes;
    bool calls, changes;
    bool needs_no_callers; /* with `calls`: no view shows the syscalls around them */
};

/* Zeroed gives the defaults. */
struct session_settings {
    struct workload_setup command; /* `argv` is NULL if there is none */
    const char **inputs;           /* recordings to read instead of tracing */
    size_t input_count;
    bool names_ips; /* with `only_samples`: a view shows where tracepoints were hit */

    struct scope scope;
    const char *user, *cgroup, *container;
    char cut_comm[COMM_SIZE]; /* what the scope's glob points to, if it was too long */
    uint64_t delay;           /* nanoseconds between starting the command and tracing it */

    struct selection selection;
    struct probe_options probes;
    enum syscalls_switch syscalls;
    struct filter_options filter;
    struct context_options context; /* if it is wanted, the session takes only one view */
    enum why_level why;
    struct stack_request stack;
    bool only_opening_stacks; /* none for a call that cannot make a descriptor */
    struct resolver_options symbols;
    bool jit_names;

    const char *backend; /* its name; NULL for the best that works */
    bool needs_memory;   /* never fall back to a backend that cannot copy what arguments point to */
    const char *memory_option; /* one that needs that, and is refused without it; or NULL */
    bool gives_no_advice;      /* on options that may not mean what was intended */
    uint64_t ring_bytes, aux_bytes, queue_bytes;
    enum hook_choice hooks;
    bool snapshot, seccomp, tool_stats, verbose;
    bool follows_to_the_end; /* trace the command beside -p too, and wait for every traced task */
    /*
     * Stand aside for the command: hold neither standard input nor output, trace on and keep its
     * status if an output fails, and exit with 0 as soon as the last line that is wanted has
     * passed.
     */
    bool stands_aside;
    enum blocked_signals blocked_signals;
    bool kills_on_exit, detaches_on_exec; /* only ptrace can */
    bool records_compactly;
    bool lossless;
    bool loss_is_grave; /* be lossless too where that can be had, and go on where it cannot */
    const char *ptrace_option; /* another that was given, and that only ptrace can serve; or NULL */
    int ending_signal;  /* set by session_close(): what killed the command, or else ended weft */
    int failure_status; /* to exit with after a failure, if not 125 */
};

struct session;

/* The settings outlive the session. End it with session_close(), whatever fails on the way. */
struct session *session_new(struct session_settings *settings);

/*
 * Checks the settings, and opens the recordings or forks the command, which waits. Call it before
 * making a writer or any other thread.
 */
int session_open(struct session *session, struct error *error);

/*
 * Opens an output as file_open_output() does, for the session to close. A plain file is opened only
 * once tracing can start, so that a refused run replaces none; `path` must last until then.
 */
struct writer *session_open_output(struct session *session, const char *path,
                                   enum existing_file existing, struct error *error);
/* The same for "|COMMAND", which a shell runs with the output as its input. */
struct writer *session_open_pipe(struct session *session, const char *output, struct error *error);
/* The same for a descriptor that is already open, which it takes over. */
struct writer *session_adopt_output(struct session *session, int fd, const char *name);

/* What views of this session are opened with. */
struct view_context session_view_context(struct session *session, struct writer *output,
                                         const struct line_options *lines);
/* Whether the views get every call of the processes that they hear of, if the input has it. */
bool session_has_all_calls(const struct session *session);
/* The same, but for those of tasks that the scope leaves out for a time, or of some threads. */
bool session_has_all_syscalls(const struct session *session);
/* Takes over `view`. Views get each item, and finish, in the order in which they were added. */
void session_add_view(struct session *session, struct view *view);

/* Runs to the end, and finishes the views. Call it at most once. */
int session_run(struct session *session, struct error *error);

/*
 * Prints `failure` unless it is NULL, closes the outputs, waits for the command, and gives the
 * status to exit with. A command that was never started is ended.
 */
int session_close(struct session *session, const struct error *failure);

/* The status that session_close() gives after a failure. */
int session_failure_status(const struct session *session);

/* For -n, in place of a session: appends the name of each probe that the settings would make. */
int session_list_probes(struct session_settings *settings, struct text *out, struct error *error);

/* Selects the events that --sched reads. With `is_recorded`, they are kept like any other. */
void session_select_scheduling(struct session_settings *settings, bool is_recorded);

/* Ends weft by the signal, so that its caller sees what it would have seen without a tracer. */
void die_of_signal(int number);

void session_settings_free(struct session_settings *settings);

/* Appends what perf's --header says of a recording. It needs no session. */
int session_describe_input(const char *path, struct text *out, struct error *error);
