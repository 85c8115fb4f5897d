/* Applies a scope to items, for the sources that cannot and for a replay. */
#pragma once

#include "base/map.h"
#include "model/sink.h"
#include "selection/scope.h"

/* Set `scope` and `replay`, and zero the rest. */
struct task_match {
    const struct scope *scope;
    bool replay;
    struct map started;       /* by tid: whether a task that started during the trace is a target */
    struct map named;         /* by pid: whether a process has had one of the scope's names */
    struct map parents;       /* by pid, for the processes that were there before the start */
    struct id_list met_names; /* indexes in the scope's names */
    bool lacked_parent;
    bool met_uid, met_cgroup, met_cpu, met_item;
};

/* Learns of the tasks that targets start. */
void task_match_follow(struct task_match *match, const struct record_task *change);

/* A call is judged as it was at entry. */
bool task_match_passes(struct task_match *match, const struct item *item);

/* Says so if the stream lacked what the scope asks about. Fails if no process had one of its names.
 */
int task_match_report(const struct task_match *match, struct error *error);

void task_match_free(struct task_match *match);
