/* What the files of a session share. */
#pragma once

#include "debuginfo/runtime.h"
#include "session/dispatch.h"
#include "session/interrupts.h"
#include "session/match_context.h"
#include "session/recordings.h"
#include "session/session.h"
#include "session/sources.h"
#include "session/targets.h"

struct output {
    struct writer *writer;
    const char *late_path; /* the file that is opened once tracing can start; or NULL */
    enum existing_file existing;
};

struct session {
    struct session_settings *settings;
    struct scope conditions; /* the scope without its targets, for the filter of a live trace */
    struct match_context *context;   /* or NULL */
    struct filter_options narrowing; /* with that: the options that are left for the filter */
    struct decoders decoders;
    struct dispatch dispatch;
    struct recordings recordings;
    struct model **models; /* one for each input */
    size_t model_count;
    struct output *outputs;
    size_t output_count, queue_peak;
    pid_t reader; /* the shell command that an output is piped to; or 0 */
    bool has_targets, has_run;

    struct name_list jit_variables; /* in the command's environment */
    struct jit_maps jit_maps;
    struct workload workload;
    struct workload *command; /* or NULL */
    struct targets targets;
    struct interrupts interrupts;
    struct sources sources;
};

/* Refuses options that contradict each other, fills in defaults, and resolves every name. */
int session_settings_settle(struct session_settings *settings, struct error *error);

/* Its part for --methods, --fields and --calls. */
int probe_options_settle(struct session_settings *settings, struct error *error);

/* Tells the views and the models the time, and flushes. Returns false once no more is wanted. */
bool session_tick(struct session *session, uint64_t now);

/*
 * Runs the sources into the model until the targets end, a signal says so, or no more records are
 * wanted. It leaves the sources stopped and drained.
 */
int session_run_live(struct session *session, struct error *error);

/*
 * Adds to `scope->excluded` the processes that relay what is written to `output_fd` (a pipe's
 * readers, a terminal, tmux, sshd), if the selected events would feed on it. Names them in a
 * notice. Leaves alone those in `scope->pids`.
 */
void feedback_exclude(struct scope *scope, const struct selection *selection, int output_fd);
/* As find_readers() of struct source_config. */
void feedback_find_readers(const struct session *session, uint32_t weft, struct id_list *readers);

int session_open_late_outputs(struct session *session, struct error *error);
/* Reports each failed write, and returns whether there was none. */
bool session_close_outputs(struct session *session);

/* Says what was lost, which items of -e had nothing to show, and what --tool_stats asks for. */
void session_report(struct session *session, bool has_failed);
