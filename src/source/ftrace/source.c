/* ftrace holds every task's markers. A perf reader without events tells which are in scope. */
#include <errno.h>

#include "base/alloc.h"
#include "model/model.h"
#include "source/ftrace/buffer.h"
#include "source/perf/reader.h"

struct marker_source {
    struct perf_reader reader;
    struct ftrace_buffer *buffer;
    void (*stop_reader)(struct source *source);
};

static struct marker_source *marker_source_of(struct source *source)
{
    return CONTAINER_OF(source, struct marker_source, reader.source);
}

/* Sources also report the siblings of a thread, and children that are not followed. */
static bool joins_scope(const struct scope *scope, const struct record_task *change)
{
    if (scope->system_wide)
        return true;
    if (change->change == TASK_FORKED)
        return !scope->no_inherit;
    return !scope->tids.count || id_list_has(&scope->tids, change->header.tid) ||
           id_list_has(&scope->pids, change->header.pid);
}

static bool *is_in_scope(const struct scope *scope, struct task *task)
{
    return attachment_get(&task->attachments, scope, sizeof(bool), NULL);
}

/* A marker names only its thread, and may come from any task of the machine. */
static const struct record *refine(struct source *source, struct model *model,
                                   const struct record *record)
{
    struct perf_reader *reader = &marker_source_of(source)->reader;
    const struct scope *scope = reader->config->scope;

    if (record->type == RECORD_TASK && joins_scope(scope, RECORD_AS(task, record)))
        *is_in_scope(scope, model_task(model, record)) = true;
    if (record->type != RECORD_EVENT || RECORD_AS(event, record)->type_id != MARKER_TYPE_ID)
        return perf_reader_refine(source, model, record);

    struct task *task = tasks_find(&model_stream(model)->tasks, record->tid);
    bool is_known = task && !task->ended && *is_in_scope(scope, task);
    uint32_t pid = task ? task->process->pid : record->tid;

    if (scope->system_wide
            ? id_list_has(&scope->excluded, pid) && !(record->flags & MARKER_IN_INTERRUPT)
            : !is_known)
        return NULL;

    struct record *copy = record_copy(&reader->record, record);

    copy->pid = pid;
    copy->flags = 0;
    return perf_reader_refine(source, model, copy);
}

static int start(struct source *base, struct error *error)
{
    struct marker_source *source = marker_source_of(base);
    struct record_sink *backlog = perf_reader_backlog(&source->reader);
    struct text *buffer = &source->reader.record;
    struct record_event_type *type = record_begin(buffer, RECORD_EVENT_TYPE);

    type->id = MARKER_TYPE_ID;
    type->kind = EVENT_MARKER;
    record_add_text(buffer, CHUNK_NAME, "marker");
    backlog->accept(backlog, record_in(buffer));
    ftrace_buffer_skip(source->buffer, source->reader.config->verbose);
    return perf_reader_start(base, error);
}

static int drain(struct source *base, struct record_sink *out, uint64_t *complete,
                 struct error *error)
{
    struct marker_source *source = marker_source_of(base);

    if (perf_reader_drain(base, out, complete, error) < 0)
        return error_result(error);
    if (source->reader.start_time)
        ftrace_buffer_drain(source->buffer, out);
    return 0;
}

static void stop(struct source *base)
{
    ftrace_buffer_stop(marker_source_of(base)->buffer);
    marker_source_of(base)->stop_reader(base);
}

static void free_source(struct source *base)
{
    ftrace_buffer_free(marker_source_of(base)->buffer);
    perf_reader_free(base);
}

static struct source *marker_source_open(const struct source_config *config, struct error *error)
{
    if (!is_first_pid_namespace())
        return error_null(
            error, ENOTSUP,
            "--marker cannot tell whose markers it reads from inside a PID namespace; run "
            "weft on the host, where --container ID selects a container");

    struct marker_source *source = xcalloc(1, sizeof(*source));
    struct source *base = &source->reader.source;

    perf_reader_init(&source->reader, config, "markers");
    source->stop_reader = base->stop;
    base->start = start;
    base->drain = drain;
    base->stop = stop;
    base->free = free_source;
    base->refine = refine;
    if (perf_reader_open(&source->reader, error) == 0 &&
        (source->buffer = ftrace_buffer_open(&source->reader.handles.cpus, error)))
        return base;
    free_source(base);
    return NULL;
}

const struct source_type marker_source_type = {
    .name = "markers",
    .claims = CLAIM(SELECT_MARKER),
    .open = marker_source_open,
};
