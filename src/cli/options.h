/* The options that several commands share. */
#pragma once

#include "cli/command.h"
#include "session/session.h"

/* Each sets fields of a struct session_settings. */
extern const struct option_group target_options, event_options, filter_option_group, why_options,
    injection_options, stack_options, machinery_options, context_option_group, range_options;

/* -e and --filter alone, which set a struct selection, where -F does not mean page faults. */
extern const struct option_group event_list_options;

/* Callbacks of struct option_spec. The first adds a recording to a struct session_settings. */
int option_add_input(void *settings, const char *path, struct error *error);

/* Each adds to a struct id_list. Only a recording has events of the idle task, whose id is 0. */
int option_add_tasks(void *ids, const char *value, struct error *error);
int option_add_recorded_tasks(void *ids, const char *value, struct error *error);
int option_add_cpus(void *ids, const char *value, struct error *error);

/* Adds ids and names to a struct scope. */
int option_add_processes(void *scope, const char *value, struct error *error);

/* Each adds to a struct selection. */
int option_add_events(void *selection, const char *value, struct error *error);
int option_add_filter(void *selection, const char *value, struct error *error);

/* Adds to a struct filter_options. */
int option_add_path(void *options, const char *value, struct error *error);
