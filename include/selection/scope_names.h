/* Turns the names that users give into the conditions of a scope. */
#pragma once

#include "proc/cgroups.h"
#include "selection/scope.h"

/* A name or a number. */
int scope_set_user(struct scope *scope, const char *user, struct error *error);

/*
 * With `live` false, for a replay, nothing is looked up on this machine. A container's
 * `cgroup_path` is then the start of its id, which has no leading '/'.
 */
int scope_set_cgroup(struct scope *scope, const char *cgroup, bool live, struct error *error);
int scope_set_container(struct scope *scope, const char *name_or_id, bool live,
                        struct error *error);
/* For a path from the hierarchy's root. False if no such cgroup is mounted. */
bool scope_adopt_cgroup(struct scope *scope, const struct cgroup_mount *mount, const char *path);

/* Checks `children`; and if `live`, finds the processes of each name, of which there must be one.
 */
int scope_find_processes(struct scope *scope, bool live, struct error *error);

/* Says so if the processes have descendants that the scope leaves out. */
void scope_mention_children(const struct scope *scope);

/* Refuses a CPU that this machine does not have. */
int scope_check_cpus(const struct scope *scope, struct error *error);

void scope_free(struct scope *scope);
