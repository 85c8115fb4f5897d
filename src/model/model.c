#include <stdlib.h>

#include "base/alloc.h"
#include "model/state.h"

enum {
    FEW_CGROUPS = 4096,
};

static void free_event_type(void *memory)
{
    struct event_type *type = memory;

    free((void *)type->name);
    free((void *)type->definition);
    free(type);
}

static void take_event_type(struct model *model, const struct record_event_type *definition)
{
    struct stream *stream = &model->stream;

    if (map_get(&model->event_types, definition->id))
        return;

    struct event_type *type = xcalloc(1, sizeof(*type));

    type->id = (uint64_t)stream->index << 32 | definition->id;
    type->kind = definition->kind;
    type->name = record_copy_text(&definition->header, CHUNK_NAME);
    type->definition = xmemdup(definition, definition->header.size);
    map_put(&model->event_types, definition->id, type);
    stream->longest_event_name = MAX(stream->longest_event_name, strlen(type->name));
}

static void take_cgroup(struct model *model, const struct record *record)
{
    AUTO_FREE char *path = record_copy_text(record, CHUNK_NAME);
    struct cgroup_name *name = xmalloc(sizeof(*name) + strlen(path) + 1);

    name->id = record->cgroup;
    memcpy(name->path, path, strlen(path) + 1);
    map_put(&model->cgroup_names, name->id, name);
}

static NOINLINE void take_event(struct model *model, enum item_kind kind,
                                const struct record *record, uint32_t type_id)
{
    struct item item = model_item(model, kind, record, model_update_task(model, record));

    item.event_type = map_get(&model->event_types, type_id);
    if (!item.event_type)
        return;
    model_set_origin(model);
    model->view->accept(model->view, &item);
}

static NOINLINE void take_rare_record(struct model *model, const struct record *record)
{
    switch (record->type) {
    case RECORD_CALL_DATA:
        return operations_add_data(model, record);
    case RECORD_TASK:
        return changes_apply(model, RECORD_AS(task, record));
    case RECORD_SIGNAL:
        model_set_origin(model);
        return model_send(model, ITEM_SIGNAL, record, model_update_task(model, record));
    case RECORD_GAP:
        if (!model->origin_is_set)
            model->stream.origin = RECORD_AS(gap, record)->start;
        model->origin_is_set = true;
        return model_send(model, ITEM_GAP, record, model_update_task(model, record));
    case RECORD_SIDE_STACK:
        return side_stacks_keep(model, RECORD_AS(side_stack, record));
    case RECORD_TOTALS:
        /* They can come after their thread's end, so they must not bring it back. */
        return model_send(model, ITEM_TOTALS, record,
                          record->comm[0] ? NULL : tasks_find(&model->stream.tasks, record->tid));
    case RECORD_LOST:
        operations_note_loss(model, record);
        model_set_origin(model);
        return model_send(model, ITEM_LOST, record, NULL);
    case RECORD_AUX:
        if (RECORD_AS(aux, record)->notice != AUX_DATA)
            return take_event(model, ITEM_AUX, record, RECORD_AS(aux, record)->type_id);
        break;
    case RECORD_SESSION:
        model->stream.session = *RECORD_AS(session, record);
        model->stream.sessions++;
        model->stream.origin = record->time;
        model->origin_is_set = record->flags & SESSION_HOLDS_ENTERS;
        model->follows_files |= model->view->wants.open_files;
        model->sees_every_close |= record->flags & SESSION_HAS_ALL_CALLS;
        break;
    case RECORD_EVENT_TYPE:
        take_event_type(model, RECORD_AS(event_type, record));
        break;
    case RECORD_CGROUP:
        if (!model_knows_cgroup(model, record->cgroup))
            take_cgroup(model, record);
        break;
    default:
        break;
    }
    model_send(model, ITEM_CONTEXT, record, NULL);
}

void model_apply(struct model *model, const struct record *record)
{
    model->now = MAX(model->now, record->time);
    if (model->resolver)
        record = mappings_resolve(model, record);
    if (record->type == RECORD_ENTER)
        operations_enter(model, RECORD_AS(enter, record));
    else if (record->type == RECORD_EXIT)
        operations_exit(model, RECORD_AS(exit, record));
    else if (record->type == RECORD_EVENT)
        take_event(model, ITEM_EVENT, record, RECORD_AS(event, record)->type_id);
    else
        take_rare_record(model, record);
}

const struct stream *model_stream(const struct model *model)
{
    return &model->stream;
}

struct task *model_task(struct model *model, const struct record *record)
{
    struct tasks *tasks = &model->stream.tasks;
    struct task *task = tasks_get(tasks, record->pid, record->tid);

    if (UNLIKELY(task->ended) && record->type == RECORD_TASK &&
        RECORD_AS(task, record)->change == TASK_FORKED)
        return tasks_replace(tasks, record->pid, record->tid);
    return task;
}

uint64_t model_losses(const struct model *model)
{
    return model->losses;
}

bool model_knows_cgroup(const struct model *model, uint64_t id)
{
    return map_get(&model->cgroup_names, id) != NULL;
}

void model_prune_cgroups(struct model *model)
{
    struct map in_use = {0};
    const struct task *task;

    if (model->cgroup_names.count < FEW_CGROUPS + 2 * model->cgroups_kept)
        return;
    FOR_EACH_MAP_VALUE(task, &model->stream.tasks.by_tid)
        if (model_knows_cgroup(model, task->cgroup))
            map_put(&in_use, task->cgroup, map_remove(&model->cgroup_names, task->cgroup));
    model->cgroups_kept = in_use.count;
    map_free(&model->cgroup_names, free);
    model->cgroup_names = in_use;
    model->latest_path = NULL;
}

struct model *model_new(struct view *view, unsigned index, const struct resolver_options *symbols)
{
    struct model *model = xcalloc(1, sizeof(*model));

    model->view = view;
    model->stream.index = index;
    model->last_id = (uint64_t)index << 56;
    model->resolver = symbols ? resolver_new(symbols) : NULL;
    return model;
}

void model_free(struct model *model)
{
    operations_free(model);
    tasks_free(&model->stream.tasks);
    if (model->resolver)
        resolver_free(model->resolver);
    text_free(&model->with_stacks);
    map_free(&model->event_types, free_event_type);
    map_free(&model->cgroup_names, free);
    free(model);
}
