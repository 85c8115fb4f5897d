/* What script and report share: the events of a recording, as perf's two commands see them. */
#pragma once

#include "cli/options.h"

/* Zeroed gives the defaults. */
struct replay_options {
    struct session_settings session;
    const char *input;
    bool force, header, header_only;
};

/* Sets fields of a struct replay_options. */
extern const struct option_group replay_options;

typedef struct view *replay_view_opener(struct view_context *context, void *settings);

/*
 * Reads the recording into the view, which writes to standard output. `words` are those after the
 * options, which neither command takes. Prints any failure, frees `options`, and gives the exit
 * status.
 */
int replay_command_run(const struct command *command, char **words, struct replay_options *options,
                       replay_view_opener *open_view, void *settings);
