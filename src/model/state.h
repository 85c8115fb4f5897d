/* What the files of the model share. */
#pragma once

#include "model/model.h"

struct cgroup_name {
    uint64_t id;
    char path[];
};

struct model {
    struct view *view;
    struct stream stream;
    bool origin_is_set;
    uint64_t now; /* never goes back, even for a record that came too late to be put in order */
    uint64_t last_id, losses;
    bool follows_files, sees_every_close;
    struct map keyed;        /* the open operations that are no syscalls, by key */
    struct operation *spare; /* finished ones, to be used again */
    size_t spare_count;
    struct map event_types, cgroup_names;
    size_t cgroups_kept;
    uint64_t latest_cgroup;
    const char *latest_path;   /* of that one; or NULL */
    struct text renewal;       /* the records that end and begin a multishot request again */
    struct text with_stacks;   /* the latest record that was given its side stacks */
    struct resolver *resolver; /* or NULL */
    size_t unmapped;           /* how many of the ended tasks have given up their mappings */
};

static inline const char *model_cgroup_path(struct model *model, uint64_t id)
{
    if (id != model->latest_cgroup || !model->latest_path) {
        const struct cgroup_name *name = map_get(&model->cgroup_names, id);

        model->latest_cgroup = id;
        model->latest_path = name ? name->path : NULL;
    }
    return model->latest_path;
}

static inline struct item model_item(struct model *model, enum item_kind kind,
                                     const struct record *record, struct task *task)
{
    return (struct item){
        .kind = kind,
        .time = model->now,
        .record = record,
        .comm = task ? task->comm : record->comm,
        .cgroup = record->cgroup ? model_cgroup_path(model, record->cgroup) : NULL,
        .stream = &model->stream,
        .task = task,
    };
}

static inline void model_send(struct model *model, enum item_kind kind, const struct record *record,
                              struct task *task)
{
    struct item item = model_item(model, kind, record, task);

    model->view->accept(model->view, &item);
}

static inline void model_set_origin(struct model *model)
{
    if (UNLIKELY(!model->origin_is_set))
        model->stream.origin = model->now;
    model->origin_is_set = true;
}

/* As model_task(), and takes what the record says of the task. */
static inline struct task *model_update_task(struct model *model, const struct record *record)
{
    struct task *task = tasks_get(&model->stream.tasks, record->pid, record->tid);

    if (record->comm[0])
        memcpy(task->comm, record->comm, COMM_SIZE);
    if (record->cgroup)
        task->cgroup = record->cgroup;
    return task;
}

/* operations.c */

void operations_enter(struct model *model, const struct record_enter *enter);
void operations_exit(struct model *model, const struct record_exit *exit);
void operations_add_data(struct model *model, const struct record *data);
void operations_note_loss(struct model *model, const struct record *loss);
/* Finishes those of a task without a result. */
void operations_abandon(struct model *model, struct task *task);
/* Gives a task, which has none, those of another. */
void operations_move(struct task *from, struct task *to);
/* Those that are open, for the caller to free. */
struct operation **operations_by_entry(const struct model *model, size_t *count);
void operations_free(struct model *model);

/* Finishes one without a result. */
void operations_give_up(struct model *model, struct operation *operation);

/* functions.c */

/*
 * Before a call's enter or exit: finishes the calls that it shows to be over. Returns false for an
 * enter of no known function.
 */
bool functions_make_way(struct model *model, const struct record *record, uint64_t key);
const struct event_type *function_type(const struct model *model, const struct record_enter *enter);
/* Of a call or a syscall that has just begun. */
uint8_t functions_depth(const struct operation *operation);
/* Finishes the calls of the program that a task has left. */
void functions_execute(struct model *model, struct task *task);

/* changes.c */

void changes_apply(struct model *model, const struct record_task *change);

/* identity.c */

void identity_inherit(struct task *task, const struct task *parent);
void identity_apply(struct model *model, struct task *task, const struct record_task *change);

/* files.c: only for a model that follows files */

void files_enter(struct model *model, const struct operation *call);
void files_finish(struct model *model, const struct operation *call);
/* Takes each change once. */
void files_change(struct model *model, struct task *task, const struct record_task *change);
/* Takes a task that has just ended. */
void files_end(struct task *task);
void files_note_loss(struct model *model);

/* mappings.c: only for a model with a resolver */

void mappings_fork(struct model *model, struct process *child, const struct record_task *change);
void mappings_execute(struct model *model, struct process *process,
                      const struct record_task *change);
/* Takes every record, and gives it back with its addresses named. */
const struct record *mappings_resolve(struct model *model, const struct record *record);

/* side_stacks.c */

void side_stacks_keep(struct model *model, const struct record_side_stack *stack);
/* Gives the record back with the stacks that it asks for. */
const struct record *side_stacks_add(struct model *model, const struct record *record);
