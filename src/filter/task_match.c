#include "filter/task_match.h"

#include <string.h>

#include "base/affix.h"
#include "proc/cgroups.h"

static bool is_target(const struct task_match *match, uint32_t pid, uint32_t tid)
{
    const void *verdict = map_get(&match->started, tid);

    if (verdict)
        return verdict == match;
    return id_list_has(&match->scope->pids, pid) || id_list_has(&match->scope->tids, tid);
}

/* The map needs two addresses, for yes and no. */
static void set_target(struct task_match *match, uint32_t tid, bool target)
{
    map_put(&match->started, tid, target ? (void *)match : (void *)&match->started);
}

static bool is_named(const struct scope *scope, const struct record *task)
{
    return id_list_has(&scope->tids, task->tid) ||
           (id_list_has(&scope->pids, task->pid) && (task->tid == task->pid || !scope->no_inherit));
}

void task_match_follow(struct task_match *match, const struct record_task *news)
{
    const struct scope *scope = match->scope;
    const struct record *task = &news->header;

    if (scope->system_wide)
        return;
    /* A fork at time 0 only describes a task that was there before the start. */
    if (news->change == TASK_FORKED && task->time)
        set_target(match, task->tid,
                   is_named(scope, task) ||
                       (!scope->no_inherit && is_target(match, news->other_pid, news->other_tid)));
    else if (news->change == TASK_EXECUTED && news->other_tid != task->tid)
        set_target(match, task->tid, is_target(match, task->pid, news->other_tid));
}

static bool is_in_container(const char *path, const char *id_start)
{
    char id[CONTAINER_ID_SIZE];

    return cgroup_container_id(path, id) && starts_with(id, id_start);
}

static bool is_in_cgroup(const struct task_match *match, const struct item *item,
                         const struct record *record)
{
    const struct scope *scope = match->scope;

    if (record->cgroup && record->cgroup == scope->cgroup_id)
        return true;
    if (!item->cgroup) /* Removed before it could be named: trust the source that let it by. */
        return !match->replay && record->cgroup && record->type != RECORD_EVENT;
    if (scope->cgroup_path[0] != '/')
        return is_in_container(item->cgroup, scope->cgroup_path);
    return cgroup_is_within(item->cgroup, scope->cgroup_path);
}

/* '*' and '?' only, as in the kernel. */
static bool comm_matches(const char *glob, const char *comm)
{
    const char *star = NULL;
    const char *resume = comm;

    while (*comm) {
        if (*glob == '*') {
            star = ++glob;
            resume = comm;
        } else if (*glob == '?' || *glob == *comm) {
            glob++;
            comm++;
        } else if (star) {
            glob = star;
            comm = ++resume;
        } else {
            return false;
        }
    }
    return glob[strspn(glob, "*")] == '\0';
}

bool task_match_passes(struct task_match *match, const struct item *item)
{
    const struct scope *scope = match->scope;
    const struct record *record = item->call ? &item->call->enter->header : item->record;

    match->met_item |= item->kind != ITEM_TASK;
    match->met_uid |= record->uid != UID_UNKNOWN;
    match->met_cgroup |= record->cgroup != 0;
    match->met_cpu |= record->cpu != CPU_UNKNOWN;
    if (!scope->system_wide && !is_target(match, record->pid, record->tid))
        return false;
    return !id_list_has(&scope->excluded, record->pid) &&
           (!scope->by_uid || record->uid == scope->uid) &&
           (!scope->cpus.count || id_list_has(&scope->cpus, record->cpu)) &&
           (!scope->comm_glob ||
            comm_matches(scope->comm_glob, record->comm[0] ? record->comm : item->comm)) &&
           (!scope->cgroup_path || is_in_cgroup(match, item, record));
}

void task_match_report(const struct task_match *match)
{
    const struct scope *scope = match->scope;
    const char *lacking = NULL;

    if (scope->by_uid && !match->met_uid)
        lacking = "user";
    else if (scope->cgroup_path && !match->met_cgroup)
        lacking = "cgroup";
    else if (scope->cpus.count && !match->met_cpu)
        lacking = "CPU";
    if (lacking && match->met_item)
        notice("nothing could match, because this %s does not tell a task's %s",
               match->replay ? "recording" : "backend", lacking);
}

void task_match_free(struct task_match *match)
{
    map_free(&match->started, NULL);
}
