/* The processes that -p and --children stand for. */
#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/suggest.h"
#include "proc/task.h"
#include "selection/scope_names.h"

static void list_family(const struct scope *scope, bool with_descendants, struct id_list *processes)
{
    SCOPED(id_list_free) struct id_list family = {0};

    for (size_t i = 0; i < scope->pids.count; i++)
        id_list_add(&family, scope->pids.ids[i]);
    if (with_descendants && family.count && proc_is_ours())
        proc_add_descendants(&family);
    for (size_t i = 0; i < family.count; i++)
        if (i < scope->pids.count || !id_list_has(&scope->excluded, family.ids[i]))
            id_list_add(processes, family.ids[i]);
}

void scope_list_processes(const struct scope *scope, struct id_list *processes)
{
    list_family(scope, scope->children, processes);
}

bool scope_needs_rescan(const struct scope *scope, int scans, bool found_new)
{
    if (found_new && scans == MAX_FAMILY_SCANS && scope->children && !scope->no_inherit)
        notice("descendants kept starting while weft attached, so --children may miss the newest");
    return scans == 0 || (found_new && scans < MAX_FAMILY_SCANS);
}

/* A process whose first thread has exited shows as a zombie while its others run on. */
static bool is_running(uint32_t pid)
{
    struct proc_status status;

    return proc_read_status(pid, &status) &&
           (status.state != 'Z' || proc_read_stat(pid, PROC_STAT_THREADS) > 1);
}

void scope_mention_children(const struct scope *scope)
{
    SCOPED(id_list_free) struct id_list family = {0};
    size_t count = 0;

    if (!scope->children && !scope->system_wide)
        list_family(scope, true, &family);
    for (size_t i = scope->pids.count; i < family.count; i++)
        count += is_running(family.ids[i]);
    if (count)
        notice("-p leaves out %zu descendant%s that already exist%s; --children takes them in",
               count, count == 1 ? "" : "s", count == 1 ? "s" : "");
}

/* The kernel keeps only the start of a long name, so the command line must confirm the rest. */
static bool has_name(uint32_t pid, const char *comm, const char *name)
{
    if (strncmp(comm, name, COMM_SIZE - 1) != 0)
        return false;
    if (strlen(name) < COMM_SIZE)
        return true;

    size_t length = 0;
    AUTO_FREE char *words = file_read(&length, "/proc/%u/cmdline", pid);
    return words && memmem(words, length, name, strlen(name) + 1);
}

static int find_by_name(struct scope *scope, const struct id_list *all, const char *name,
                        struct error *error)
{
    struct suggestions nearest = {.wanted = name};
    char comm[COMM_SIZE];
    bool is_found = false;

    for (const uint32_t *pid = all->ids; pid < all->ids + all->count; pid++) {
        if (*pid == (uint32_t)getpid() || !proc_read_comm(*pid, comm))
            continue;
        if (!has_name(*pid, comm, name)) {
            suggestions_offer(&nearest, comm);
        } else if (is_running(*pid)) {
            is_found = true;
            if (!id_list_has(&scope->pids, *pid))
                id_list_add(&scope->found, *pid);
            id_list_add(&scope->pids, *pid);
        }
    }
    if (is_found)
        return 0;
    error_format(error, ESRCH, "no process is named '%s'", name);
    suggestions_append(&nearest, error);
    if (!nearest.count)
        error_append(error, "; -p takes ids, and names as 'ps -e' shows them, with commas between");
    return -ESRCH;
}

int scope_find_processes(struct scope *scope, bool live, struct error *error)
{
    SCOPED(id_list_free) struct id_list all = {0};
    int result = 0;

    if (scope->children && scope->pids.count + scope->names.count == 0)
        return error_set(error, EINVAL, "--children needs -p, to say whose");
    if (!live || (!scope->names.count && !scope->children))
        return 0;
    if (!proc_is_ours())
        return error_set(error, ENOENT,
                         "-p NAME and --children need the /proc of this PID namespace; run 'mount "
                         "-t proc proc /proc'");
    proc_list(&all, "/proc");
    for (size_t i = 0; i < scope->names.count && result == 0; i++)
        result = find_by_name(scope, &all, scope->names.names[i], error);
    return result;
}
