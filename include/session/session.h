/* One run of the pipeline, live or from recordings: any inputs into any views. */
#pragma once

#include "base/file.h"
#include "base/writer.h"
#include "debuginfo/resolver.h"
#include "filter/filter.h"
#include "source/source.h"
#include "view/registry.h"

/* Zeroed gives the defaults. */
struct session_settings {
    struct workload_setup command;        /* `argv` is NULL if there is none */
    struct workload_setup before_seccomp; /* the caller's own before_exec, which still runs */
    const char *
        *inputs; /* recordings to read instead of tracing; session_settings_free() frees it */
    size_t input_count;
    bool names_ips; /* with `only_samples`: a view shows where tracepoints were hit */

    struct scope scope;
    const char *user, *cgroup, *container;
    char cut_comm[COMM_SIZE]; /* what the scope's glob points to, if it was too long */
    uint64_t delay;           /* nanoseconds between starting the command and tracing it */

    struct selection selection;
    const char *methods, *methods_binary; /* a struct whose functions are probed, and where */
    uint64_t max_probes;
    enum syscalls_switch syscalls;
    struct filter_options filter;
    enum why_level why;
    struct stack_request stack;
    struct resolver_options symbols;

    const char *backend; /* its name; NULL for the best that works */
    bool needs_memory;   /* never fall back to a backend that cannot copy what arguments point to */
    bool gives_no_advice; /* on options that may not mean what was intended */
    uint64_t ring_bytes, aux_bytes, queue_bytes;
    bool snapshot, seccomp, tool_stats, verbose;
    bool follows_to_the_end; /* trace the command beside -p too, and wait for every traced task */
    bool loss_is_grave;
    int ending_signal;  /* set by session_close(): what killed the command, or else ended weft */
    int failure_status; /* to exit with after a failure, if not 125 */
};

struct session;

/*
 * Checks the settings, and opens the recording or forks the command, which waits. Call it before
 * making a writer or any other thread. The settings outlive the session.
 * On failure, `*status` is the status to exit with.
 */
struct session *session_open(struct session_settings *settings, int *status, struct error *error);

/* Opens an output as late_outputs_add() does. The session closes it after the run. */
struct writer *session_open_output(struct session *session, const char *path,
                                   enum existing_file existing, mode_t mode, struct error *error);
/* The same for a descriptor that is already open, which it takes over. */
struct writer *session_adopt_output(struct session *session, int fd, const char *name);

/* What views of this session are opened with. */
struct view_context session_view_context(struct session *session, struct writer *output,
                                         const struct line_options *lines);
/* Takes over `view`. Views get each item, and finish, in the order in which they were added. */
void session_add_view(struct session *session, struct view *view);

/* Runs to the end, and finishes the views. Call it at most once. */
int session_run(struct session *session, struct error *error);

/*
 * Prints `failure` unless it is NULL, closes the outputs, waits for the command, and gives the
 * status to exit with. A command that was never started is ended.
 */
int session_close(struct session *session, const struct error *failure);

void session_settings_free(struct session_settings *settings);
