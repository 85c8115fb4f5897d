#include "filter/task_match.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/affix.h"
#include "proc/cgroups.h"

enum {
    MAX_ANCESTORS = 4096 /* a damaged recording may have a cycle */
};

/* An attachment: of a task, whether it started as a target; of a process, whether it had a name. */
struct task_verdict {
    bool is_known, is_target;
};

static struct task_verdict *verdict_in(const struct task_match *match, struct attachment **list)
{
    return attachment_get(list, match, sizeof(struct task_verdict), NULL);
}

static bool is_named(const struct task_match *match, struct process *process)
{
    return process && match->scope->names.count &&
           verdict_in(match, &process->attachments)->is_target;
}

static bool has_listed_ancestor(struct task_match *match, const struct tasks *tasks, uint32_t pid)
{
    struct process *process = map_get(&tasks->processes, pid);

    match->lacked_parent |= !(process && process->parent) && pid > 1;
    for (int depth = 0; process && process->parent && depth < MAX_ANCESTORS; depth++) {
        pid = process->parent;
        process = map_get(&tasks->processes, pid);
        if (id_list_has(&match->scope->pids, pid) || is_named(match, process))
            return true;
    }
    return false;
}

static bool is_target(struct task_match *match, const struct item *item, uint32_t pid, uint32_t tid)
{
    const struct scope *scope = match->scope;
    struct task *task = tasks_find(&item->stream->tasks, tid);
    struct task_verdict *started = task ? verdict_in(match, &task->attachments) : NULL;

    if (task && is_named(match, task->process))
        return true;
    if (started && started->is_known)
        return started->is_target;
    if (id_list_has(&scope->pids, pid) || id_list_has(&scope->tids, tid))
        return true;
    if (!scope->children || !has_listed_ancestor(match, &item->stream->tasks, pid))
        return false;
    /* The model forgets the processes in between once they have ended. */
    if (started)
        *started = (struct task_verdict){true, true};
    return true;
}

/* A process has the name of its first thread. Another thread's stands in until that one is seen. */
static void learn_name(struct task_match *match, const struct task *task, const char *comm)
{
    const struct name_list *names = &match->scope->names;
    struct task_verdict *named = verdict_in(match, &task->process->attachments);
    bool is_leader = task->tid == task->process->pid;

    if (!*comm || (named->is_known && !is_leader))
        return;
    for (uint32_t i = 0; i < names->count; i++) {
        if (strncmp(comm, names->names[i], COMM_SIZE - 1) == 0) {
            id_list_add(&match->met_names, i);
            named->is_target = true;
        }
    }
    named->is_known = named->is_target || is_leader;
}

static bool has_listed_id(const struct scope *scope, const struct record *task)
{
    return id_list_has(&scope->tids, task->tid) ||
           (id_list_has(&scope->pids, task->pid) && (task->tid == task->pid || !scope->no_inherit));
}

void task_match_follow(struct task_match *match, const struct item *item)
{
    const struct scope *scope = match->scope;
    const struct record_task *change = RECORD_AS(task, item->record);
    const struct record *task = item->record;

    if (scope->system_wide)
        return;
    /* A fork at time 0 only describes a task that was there before the start. */
    if (change->change == TASK_FORKED && task->time)
        *verdict_in(match, &item->task->attachments) = (struct task_verdict){
            true, has_listed_id(scope, task) ||
                      (!scope->no_inherit &&
                       is_target(match, item, change->other_pid, change->other_tid))};
    else if (item_replaces_leader(item))
        *verdict_in(match, &item->task->attachments) =
            (struct task_verdict){true, is_target(match, item, task->pid, change->other_tid)};
    if (scope->names.count)
        learn_name(match, item->task, task->comm);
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
    const struct record *record = item->operation ? &item->operation->enter->header : item->record;

    match->met_item |= item->kind != ITEM_TASK;
    match->met_uid |= record->uid != UID_UNKNOWN;
    match->met_cgroup |= record->cgroup != 0;
    match->met_cpu |= record->cpu != CPU_UNKNOWN;
    if (scope->names.count && !scope->system_wide)
        learn_name(match, item->task, record->comm[0] ? record->comm : item->comm);
    if (!scope->system_wide && !is_target(match, item, record->pid, record->tid))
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
    id_list_free(&match->met_names);
}

bool sample_passes(const struct sample_choice *choice, const struct item *item)
{
    const struct record *record = item->record;
    char shown[COMM_SIZE];

    if (item->kind != ITEM_EVENT && item->kind != ITEM_AUX)
        return item->kind == ITEM_LOST;
    if ((choice->pids.count && !id_list_has(&choice->pids, record->pid)) ||
        (choice->tids.count && !id_list_has(&choice->tids, record->tid)) ||
        (choice->cpus.count && !id_list_has(&choice->cpus, record->cpu)) ||
        record->time < choice->start || (choice->end && record->time > choice->end))
        return false;
    if (!choice->comms)
        return true;
    item_name_as_perf(item, shown);
    typed_trim(shown);
    FOR_EACH_PHRASE(name, choice->comms)
        if (strcmp(name, shown) == 0)
            return true;
    return false;
}
