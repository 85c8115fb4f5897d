#include "filter/task_match.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "proc/cgroups.h"

enum {
    MAX_ANCESTORS = 4096 /* a damaged recording may have a cycle */
};

/* A map holds addresses: the match's own for yes, and another for no. */
static void put_verdict(struct task_match *match, struct map *map, uint32_t id, bool yes)
{
    map_put(map, id, yes ? (void *)match : (void *)&match->parents);
}

static bool is_listed(const struct task_match *match, uint32_t pid)
{
    return id_list_has(&match->scope->pids, pid) || map_get(&match->named, pid) == match;
}

static bool has_listed_ancestor(struct task_match *match, uint32_t pid)
{
    const uint32_t *parent = map_get(&match->parents, pid);

    match->lacked_parent |= !parent && pid > 1;
    for (int depth = 0; parent && depth < MAX_ANCESTORS; depth++) {
        if (is_listed(match, *parent))
            return true;
        parent = map_get(&match->parents, *parent);
    }
    return false;
}

static bool is_target(struct task_match *match, uint32_t pid, uint32_t tid)
{
    const struct scope *scope = match->scope;
    const void *verdict = map_get(&match->started, tid);

    if (scope->names.count && map_get(&match->named, pid) == match)
        return true;
    if (verdict)
        return verdict == match;
    return id_list_has(&scope->pids, pid) || id_list_has(&scope->tids, tid) ||
           (scope->children && has_listed_ancestor(match, pid));
}

/* A process has the name of its first thread. Another thread's stands in until that one is seen. */
static void learn_name(struct task_match *match, const struct record *task, const char *comm)
{
    const struct name_list *names = &match->scope->names;
    const void *verdict = map_get(&match->named, task->pid);
    bool is_named = verdict == match;

    if (!*comm || (verdict && task->tid != task->pid))
        return;
    for (uint32_t i = 0; i < names->count; i++) {
        if (strncmp(comm, names->names[i], COMM_SIZE - 1) == 0) {
            id_list_add(&match->met_names, i);
            is_named = true;
        }
    }
    if (is_named || task->tid == task->pid)
        put_verdict(match, &match->named, task->pid, is_named);
}

static bool has_listed_id(const struct scope *scope, const struct record *task)
{
    return id_list_has(&scope->tids, task->tid) ||
           (id_list_has(&scope->pids, task->pid) && (task->tid == task->pid || !scope->no_inherit));
}

void task_match_follow(struct task_match *match, const struct record_task *change)
{
    const struct scope *scope = match->scope;
    const struct record *task = &change->header;

    if (scope->system_wide)
        return;
    /* A fork at time 0 only describes a task that was there before the start. */
    if (change->change == TASK_FORKED && task->time) {
        if (task->tid == task->pid)
            map_remove(&match->named, task->pid);
        put_verdict(
            match, &match->started, task->tid,
            has_listed_id(scope, task) ||
                (!scope->no_inherit && is_target(match, change->other_pid, change->other_tid)));
    } else if (change->change == TASK_EXECUTED && change->other_tid != task->tid) {
        put_verdict(match, &match->started, task->tid,
                    is_target(match, task->pid, change->other_tid));
    } else if (scope->children &&
               (change->change == TASK_FORKED || change->change == TASK_RENAMED) &&
               change->other_pid && change->other_pid != task->pid) {
        free(map_put(&match->parents, task->pid, xmemdup(&change->other_pid, sizeof(uint32_t))));
    }
    if (scope->names.count)
        learn_name(match, task, task->comm);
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
    if (scope->names.count && !scope->system_wide)
        learn_name(match, record, record->comm[0] ? record->comm : item->comm);
    if (!scope->system_wide && !is_target(match, record->pid, record->tid))
        return false;
    return !id_list_has(&scope->excluded, record->pid) &&
           (!scope->by_uid || record->uid == scope->uid) &&
           (!scope->cpus.count || id_list_has(&scope->cpus, record->cpu)) &&
           (!scope->comm_glob ||
            comm_matches(scope->comm_glob, record->comm[0] ? record->comm : item->comm)) &&
           (!scope->cgroup_path || is_in_cgroup(match, item, record));
}

int task_match_report(const struct task_match *match, struct error *error)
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
    if (match->lacked_parent)
        notice(
            "--children may have missed some: this recording does not tell every process's parent");
    for (uint32_t i = 0; i < scope->names.count && !scope->system_wide; i++)
        if (!id_list_has(&match->met_names, i))
            return error_set(error, ESRCH,
                             "no recorded process is named '%s'; 'trace -s -i' lists the names",
                             scope->names.names[i]);
    return 0;
}

void task_match_free(struct task_match *match)
{
    map_free(&match->started, NULL);
    map_free(&match->named, NULL);
    map_free(&match->parents, free);
    id_list_free(&match->met_names);
}
