/* Tells what the model knows as records, from which another model can go on. */
#include "base/alloc.h"
#include "model/state.h"

static void tell_session(const struct model *model, struct record_sink *out)
{
    struct record_session session = model->stream.session;

    session.header.size = sizeof(session);
    session.header.type = RECORD_SESSION;
    session.header.time = model->stream.origin;
    if (model->origin_is_set)
        session.header.flags |= SESSION_HOLDS_ENTERS;
    out->accept(out, &session.header);
}

static void tell_cgroups(const struct model *model, struct text *buffer, struct record_sink *out)
{
    const struct cgroup_name *name;

    FOR_EACH_MAP_VALUE(name, &model->cgroup_names) {
        struct record *record = record_begin(buffer, RECORD_CGROUP);

        record->cgroup = name->id;
        record_add_text(buffer, CHUNK_NAME, name->path);
        out->accept(out, record_in(buffer));
    }
}

static struct record_task *begin_change(struct text *buffer, const struct task *task,
                                        enum task_change kind)
{
    struct record_task *change = record_begin(buffer, RECORD_TASK);

    change->header.pid = task->process->pid;
    change->header.tid = task->tid;
    change->header.cgroup = task->cgroup;
    record_set_comm(&change->header, task->comm);
    change->change = kind;
    change->other_pid = task->process->parent;
    return change;
}

static void tell_task(const struct task *task, struct text *buffer, struct record_sink *out)
{
    const struct process *process = task->process;
    bool speaks_for_process = !process->leader || process->leader == task;

    begin_change(buffer, task, TASK_RENAMED);
    if (task->has_ids)
        record_add_chunk(buffer,
                         (struct chunk){.kind = CHUNK_NESTED_IDS,
                                        .length = task->depth * (uint32_t)sizeof(*task->ids)},
                         task->ids);
    record_add_chunk(buffer,
                     (struct chunk){.kind = CHUNK_NAMESPACES, .length = sizeof(task->namespaces)},
                     task->namespaces);
    if (speaks_for_process && process->command_line)
        record_add_chunk(buffer, *process->command_line, chunk_data(process->command_line));
    if (speaks_for_process && process->forked_at)
        record_add_chunk(buffer,
                         (struct chunk){.kind = CHUNK_FORK_TIME,
                                        .argument = process->has_executed,
                                        .address = process->forked_at},
                         "");
    out->accept(out, record_in(buffer));
    if (speaks_for_process && process->address_space)
        address_space_tell(process->address_space, task->tid, out);
    if (task->ended)
        out->accept(out, &begin_change(buffer, task, TASK_GONE)->header);
}

static int by_tid(const void *left, const void *right)
{
    const struct task *a = *(struct task *const *)left, *b = *(struct task *const *)right;

    return (a->tid > b->tid) - (a->tid < b->tid);
}

static void tell_tasks(const struct tasks *tasks, struct text *buffer, struct record_sink *out)
{
    AUTO_FREE struct task **sorted = (struct task **)map_sorted(&tasks->by_tid, by_tid);

    for (size_t i = 0; i < tasks->by_tid.count; i++)
        if (!sorted[i]->ended)
            tell_task(sorted[i], buffer, out);
    /* A process whose first thread has ended lives on in the others. */
    for (size_t i = 0; i < tasks->by_tid.count; i++)
        if (sorted[i]->ended && sorted[i]->process->leader == sorted[i] &&
            sorted[i]->process->threads)
            tell_task(sorted[i], buffer, out);
}

void model_checkpoint(const struct stream *stream, const struct operation_marks *open,
                      struct record_sink *out)
{
    const struct model *model = CONTAINER_OF(stream, struct model, stream);
    SCOPED(text_free) struct text buffer = {0};
    const struct event_type *type;
    size_t count;
    AUTO_FREE struct operation **operations = operations_by_entry(model, &count);

    tell_session(model, out);
    FOR_EACH_MAP_VALUE(type, &model->event_types) {
        ((struct record *)record_copy(&buffer, type->definition))->time = 0;
        out->accept(out, record_in(&buffer));
    }
    tell_cgroups(model, &buffer, out);
    if (model->resolver)
        resolver_tell_kernel(model->resolver, out);
    tell_tasks(&stream->tasks, &buffer, out);
    for (size_t i = 0; i < count; i++) {
        if (!operation_marks_get(open, operations[i]->id))
            continue;

        struct record *enter = record_copy(&buffer, &operations[i]->enter->header);

        enter->tid = operations[i]->task->tid; /* a thread's exec moves its call */
        out->accept(out, enter);
    }
}
