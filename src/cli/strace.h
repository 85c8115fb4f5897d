/* The parts of `weft strace`. */
#pragma once

#include "cli/session_options.h"
#include "view/strace.h"

struct strace_user {
    const char *name; /* as it was typed; or NULL */
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    int group_count;
};

struct strace_settings {
    struct session_settings session;
    struct strace_options lines;
    struct strace_table table;
    struct strace_user user;
    char **environment; /* NULL until -E changes it; ends with NULL */
    size_t environment_count;

    const char *output, *trace;
    bool append, separately, always_show_pid, summary_only, summary, wall_clock, version;
    /* How often -f, -q, -x, -y, -t and -k were given. */
    unsigned follow, quiet, hex, paths, timestamps, stacks;
    unsigned hidden_statuses;
    bool names_quiet; /* -e quiet= was given */
    uint64_t string_limit, frame_limit;
};

/* Each sets fields of a struct strace_settings. */
extern const struct option_group strace_startup_options, strace_filter_options,
    strace_format_options, strace_summary_options;

/* Applies "-e NAME=SET". A later one replaces an earlier one of the same name. */
int strace_qualify(struct strace_settings *settings, const char *name, const char *text,
                   struct error *error);
/* The same for the whole of an -e, in which "trace=" may be left out. */
int strace_qualify_expression(struct strace_settings *settings, const char *expression,
                              struct error *error);

/* One spelling of a value. A table of them ends with a NULL name. */
struct strace_word {
    const char *name;
    unsigned value;
};

/* The message names `what` and lists the words. */
int strace_find_word(const struct strace_word *words, const char *what, const char *text,
                     unsigned *value, struct error *error);

/* "NAME=VALUE" sets a variable for the command, and "NAME" removes it. `change` is not copied. */
void strace_change_environment(struct strace_settings *settings, const char *change);

/* Looks up `name`, a user or "UID:GID", and has the command run as that user. */
int strace_set_user(struct strace_user *user, struct workload_setup *command, struct error *error);

/* Starts a shell command that reads the trace. Returns the descriptor to write to. */
int strace_start_reader(const char *command, pid_t *reader, struct error *error);
