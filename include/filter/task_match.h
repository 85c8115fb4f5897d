/* Applies a scope to items, for the sources that cannot and for a replay. */
#pragma once

#include "base/map.h"
#include "model/sink.h"
#include "selection/scope.h"

/* Set `scope` and `replay`, and zero the rest. */
struct task_match {
    const struct scope *scope;
    bool replay;
    struct map started; /* by tid: whether a task that started during the trace is a target */
    bool met_uid, met_cgroup, met_cpu, met_item;
};

/* Learns of the tasks that targets start. */
void task_match_follow(struct task_match *match, const struct record_task *news);

/* A call is judged as it was at entry. */
bool task_match_passes(struct task_match *match, const struct item *item);

/* Says so if a condition could never pass, because the stream lacked what it asks about. */
void task_match_report(const struct task_match *match);

void task_match_free(struct task_match *match);
