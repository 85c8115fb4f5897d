/* The options that several commands share. */
#pragma once

#include "cli/command.h"
#include "session/session.h"

/* Each sets fields of a struct session_settings. */
extern const struct option_group target_options, event_options, filter_option_group, why_options,
    stack_options, machinery_options;

/* An option's callback that adds a recording to a struct session_settings. */
int option_add_input(void *settings, const char *path, struct error *error);
