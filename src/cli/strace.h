/* The parts of `weft strace`. */
#pragma once

#include "cli/options.h"
#include "view/strace.h"

enum strace_colouring {
    STRACE_COLOUR_AUTO,
    STRACE_COLOUR_ALWAYS,
    STRACE_COLOUR_NEVER,
};

struct strace_settings {
    struct session_settings session;
    struct strace_options lines;
    struct strace_table table;

    const char *output, *trace;
    bool append, separately, always_show_pid, summary_only, summary, version;
    bool names_clock, names_order; /* --timestamps and -S were given */
    bool old_follow, tips;
    unsigned colour, vcpus;
    /* How often -f, -q, -x, -y, -t and -k were given. */
    unsigned follow, quiet, hex, paths, timestamps, stacks, debug;
    unsigned interruptible; /* -I; or 0 */
    unsigned hidden_statuses;
    bool names_quiet; /* -e quiet= was given */
    uint64_t string_limit, frame_limit;
};

/* Each sets fields of a struct strace_settings. */
extern const struct option_group strace_startup_options, strace_filter_options,
    strace_format_options, strace_summary_options;

/* Refuses options that do not go together, and says which have no effect, in strace's words. */
int strace_check_options(struct strace_settings *settings, struct error *error);

static inline bool is_pipe_output(const char *output)
{
    return output && (*output == '|' || *output == '!');
}

/* Applies "-e NAME=SET". A later one replaces an earlier one of the same name. */
int strace_qualify(struct strace_settings *settings, const char *name, const char *text,
                   struct error *error);
/* The same for the whole of an -e, in which "trace=" may be left out. */
int strace_qualify_expression(struct strace_settings *settings, const char *expression,
                              struct error *error);

/* One name of a value. A table of them ends with a NULL name. */
struct strace_word {
    const char *name;
    unsigned value;
};

/* The message names `what` and lists the words. */
int strace_find_word(const struct strace_word *words, const char *what, const char *text,
                     unsigned *value, struct error *error);
