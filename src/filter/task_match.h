/* Applies a scope to items, for the sources that cannot and for a replay. */
#pragma once

#include "base/map.h"
#include "filter/filter.h"
#include "model/view.h"
#include "selection/scope.h"

/* Set `scope` and `replay`, and zero the rest. */
struct task_match {
    const struct scope *scope;
    bool replay;
    struct id_list met_names; /* indexes in the scope's names */
    bool lacked_parent;
    bool met_uid, met_cgroup, met_cpu, met_item;
};

/* Learns of the tasks that targets start. */
void task_match_follow(struct task_match *match, const struct item *item);

/* A call is judged as it was at entry. */
bool task_match_passes(struct task_match *match, const struct item *item);

/* Says so if the stream lacked what the scope asks about. Fails if a name matched no process. */
int task_match_report(const struct task_match *match, struct error *error);

void task_match_free(struct task_match *match);

/* Whether script and report take an item. */
bool sample_passes(const struct sample_choice *choice, const struct item *item);
