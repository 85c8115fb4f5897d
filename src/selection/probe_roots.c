/* With -p or --container, the path of a probe is the target's. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "selection/scope_names.h"
#include "selection/selection.h"
#include "tracefs/probe/selector.h"

/* 0 if the process is gone. */
static uint64_t root_key(const char *path)
{
    struct statx status;

    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status) != 0)
        return 0;
    return status.stx_mnt_id << 32 ^ status.stx_ino;
}

static void add_cgroup_processes(const char *directory, struct id_list *pids)
{
    AUTO_FREE char *listed = file_read(NULL, "%s/cgroup.procs", directory);
    SCOPED(name_list_free) struct name_list entries = {0};
    char *next = listed;

    for (uint32_t pid; next && (pid = (uint32_t)strtoul(next, &next, 10));)
        id_list_add(pids, pid);
    if (listed && !pids->count)
        name_list_read(&entries, "%s", directory);
    for (size_t i = 0; i < entries.count && !pids->count; i++) {
        AUTO_FREE char *inner = xasprintf("%s/%s", directory, entries.names[i]);

        if (entries.names[i][0] != '.')
            add_cgroup_processes(inner, pids);
    }
}

/* The first target whose root is not weft's; or 0. */
static uint32_t choose_process(const struct scope *scope, bool is_container)
{
    SCOPED(id_list_free) struct id_list pids = {0};
    uint64_t own = root_key("/"), chosen_key = 0;
    uint32_t chosen = 0;
    bool has_others = false;

    if (is_container)
        add_cgroup_processes(scope->cgroup_directory, &pids);
    for (size_t i = 0; i < scope->pids.count + scope->tids.count; i++)
        id_list_add(&pids, i < scope->pids.count ? scope->pids.ids[i]
                                                 : scope->tids.ids[i - scope->pids.count]);
    for (size_t i = 0; i < pids.count; i++) {
        uint64_t key = root_key(SHORT_PATH("/proc/%u/root", pids.ids[i]));

        if (key && key != own && !chosen) {
            chosen = pids.ids[i];
            chosen_key = key;
        }
        has_others |= key && key != chosen_key;
    }
    if (chosen && has_others && !is_container)
        notice("the targets have different roots, and the probes are on the files of process %u; "
               "name another's as /proc/PID/root/PATH",
               chosen);
    return chosen;
}

void selection_root_probes(struct selection *selection, const struct scope *scope,
                           bool is_container)
{
    uint32_t process = 0;
    bool has_chosen = false;

    for (size_t i = 0; i < selection->count; i++) {
        struct probe_selector *probe = selection->selectors[i].probe;

        if (!probe || !probe->target.binary)
            continue;
        process = has_chosen ? process : choose_process(scope, is_container);
        has_chosen = true;
        probe->target.process = process;
    }
}
