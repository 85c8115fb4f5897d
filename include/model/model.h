/*
 * The model of one input: its tasks, processes and operations, as the records tell of them. It
 * alone pairs entries with results. Its memory follows what is alive.
 */
#pragma once

#include "debuginfo/resolver.h"
#include "model/view.h"

struct model;

/*
 * `view` takes the items, and outlives the model. `index` is the input's place in the session.
 * With `symbols`, addresses are named from the mappings of their processes.
 */
struct model *model_new(struct view *view, unsigned index, const struct resolver_options *symbols);
void model_free(struct model *model);

/* Takes the next record in time order. */
void model_apply(struct model *model, const struct record *record);
bool model_names_addresses(const struct model *model);
/* For a model that does: tells of a live RECORD_MAPPING before its turn, so its file can be held.
 */
void model_expect_mapping(struct model *model, const struct record *record);
/* Every record before `now` has been applied. */
void model_tick(struct model *model, uint64_t now);
/* The input has ended: finishes what is still open, as detached. */
void model_end(struct model *model);

const struct stream *model_stream(const struct model *model);

/* The task that made a record; a new one if it is not known, or if a fork uses its id again. */
struct task *model_task(struct model *model, const struct record *record);

/* The syscall that a task is known to be in; or NULL. */
static inline const struct operation *task_syscall(const struct task *task)
{
    return task && task->syscall && !task->syscall->has_ended ? task->syscall : NULL;
}

/*
 * Pairs an exit as the raw_syscalls tracepoint gives it, which does not name its entry. `args`
 * are the argument registers at the exit, or NULL. If it surely ends the task's syscall, this
 * gives it that one's number, ABI and entry time, and returns the operation. Apply it next.
 */
const struct operation *model_pair_exit(struct model *model, struct record_exit *exit,
                                        const uint64_t *args);

/*
 * Passes to `out` the records from which a new model can go on where this stream is: its session,
 * event types, cgroups, tasks and mappings, and the entries of the open operations that have a mark
 * in `open`. A view may call it at a tick, or with any item but an ITEM_TASK.
 */
void model_checkpoint(const struct stream *stream, const struct operation_marks *open,
                      struct record_sink *out);

/* How many losses the stream has had. */
uint64_t model_losses(const struct model *model);

bool model_knows_cgroup(const struct model *model, uint64_t id);
/* Forgets the cgroups that no task is in, once there are many. For an input that can retell them.
 */
void model_prune_cgroups(struct model *model);
