/* Which tasks are traced. One scope governs every source. */
#pragma once

#include "base/name_list.h"
#include "base/parse.h"

/*
 * A task is traced if it is a target and passes every condition. The targets are the command,
 * `pids` and `tids`; or, with `system_wide`, every task in the tracer's PID namespace and below.
 */
struct scope {
    bool system_wide;
    uint32_t command;       /* traced from its execve on; or 0 */
    struct id_list pids;    /* each with all its threads */
    struct name_list names; /* of processes: live, scope_find_processes() adds them to `pids` */
    struct id_list found;   /* those that it added, which may end before tracing starts */
    bool children;          /* also the descendants that `pids` have already */
    struct id_list tids;
    bool no_inherit; /* leave out the threads and children that targets start */

    struct id_list excluded; /* processes, with the tracer among them */
    struct id_list cpus;     /* empty for all */
    bool by_uid;
    uint32_t uid;
    const char *comm_glob;   /* with '*' and '?'; or NULL */
    char *cgroup_directory;  /* in the cgroup2 mount, with all that is nested in it; or NULL */
    const char *cgroup_path; /* the same from the root of the hierarchy: "/system.slice" */
    uint64_t cgroup_id;
};

enum {
    MAX_FAMILY_SCANS = 16
};

/*
 * Adds `pids` and, with `children`, the descendants that they have now. A source attaches to these,
 * and lists them again until there is no new one, since they may fork before it has attached.
 */
void scope_list_processes(const struct scope *scope, struct id_list *processes);

/* Whether to list them again, after `scans` listings. It says so when it gives up. */
bool scope_needs_rescan(const struct scope *scope, int scans, bool found_new);

static inline bool scope_has_conditions(const struct scope *scope)
{
    return scope->cpus.count || scope->by_uid || scope->comm_glob || scope->cgroup_path;
}
