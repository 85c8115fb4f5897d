/* The tracepoints and probes that tracefs has, by their names "GROUP:NAME". */
#pragma once

#include "base/name_list.h"
#include "tracefs/event_format.h"
#include "tracefs/mount.h"

/* Adds those that a glob matches, sorted. */
int tracepoints_match(const struct tracefs_dir *dir, const char *glob, struct name_list *names,
                      struct error *error);

/* Fails with a message that has the nearest names. */
int tracepoints_refuse(const struct tracefs_dir *dir, const char *name, struct error *error);

/*
 * The text of a format, to free; or NULL. If a field points to one of the kernel's constant
 * strings, they follow as tracefs/field_names.h says.
 */
char *tracepoint_read_format(const struct tracefs_dir *dir, const char *name, struct error *error);

/*
 * Checks the field names of a filter, and replaces the names of a field's flags and enums with
 * their numbers. Returns the filter for the kernel, to free; or NULL.
 */
char *tracepoint_filter_prepare(const struct event_format *format, const char *event,
                                const char *filter, struct error *error);
