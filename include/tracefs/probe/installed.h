/* The probes that are in tracefs. The list is the whole machine's, and perf's too. */
#pragma once

#include "tracefs/mount.h"
#include "tracefs/probe/definition.h"
#include "tracefs/probe/progress.h"

/* Adds every kprobe and uprobe to the list. */
int installed_probes_read(const struct tracefs_dir *dir, struct probe_definitions *list,
                          struct error *error);

/*
 * installed_probes_read(), with the kernel's counts for the whole machine. The hits of a user
 * return probe are the entries to its function. Only kprobes have misses.
 */
int installed_probes_count(const struct tracefs_dir *dir, struct probe_definitions *list,
                           struct error *error);

/* Fails, and says what the kernel lacks, unless probes of the kind can be made. */
int installed_probes_check(const struct tracefs_dir *dir, bool user, struct error *error);

/*
 * Makes all the probes or none. Their names must be free. An optional one that the kernel refuses
 * is taken off the list, with a notice. After an interruption, which takes a `progress`, the list
 * has those that were made, for the caller to remove.
 */
int installed_probes_add(const struct tracefs_dir *dir, struct probe_definitions *list,
                         struct probe_progress *progress, struct error *error);

int installed_probes_remove(const struct tracefs_dir *dir,
                            const struct probe_definition *definition, struct error *error);
