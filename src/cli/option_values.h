/* Callbacks of struct option_spec for the values that several commands take. */
#pragma once

#include "base/error.h"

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
