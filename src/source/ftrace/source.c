/* ftrace holds every task's markers. A perf reader without events tells which are in scope. */
#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "source/ftrace/buffer.h"
#include "source/perf/reader.h"

struct marker_source {
    struct perf_reader reader;
    struct ftrace_buffer *buffer;
    void (*stop_reader)(struct source *source);
};

struct scope_stage {
    struct relay relay;
    const struct scope *scope;
    struct map pids; /* of the tasks in scope, by tid */
    struct text copy;
};

static struct marker_source *marker_source_of(struct source *source)
{
    return CONTAINER_OF(source, struct marker_source, reader.source);
}

/* Sources also report the siblings of a thread, and children that are not followed. */
static bool joins_scope(const struct scope_stage *stage, const struct record_task *change)
{
    const struct scope *scope = stage->scope;

    if (scope->system_wide)
        return true;
    if (change->change == TASK_FORKED)
        return !scope->no_inherit;
    return !scope->tids.count || id_list_has(&scope->tids, change->header.tid) ||
           id_list_has(&scope->pids, change->header.pid);
}

static void follow_task(struct scope_stage *stage, const struct record_task *change)
{
    const struct record *task = &change->header;

    if (change->change == TASK_EXITED || change->change == TASK_GONE)
        free(map_remove(&stage->pids, task->tid));
    else if (joins_scope(stage, change))
        free(map_put(&stage->pids, task->tid, xmemdup(&task->pid, sizeof(task->pid))));
}

static void accept_record(struct stage *base, const struct record *record)
{
    struct scope_stage *stage = CONTAINER_OF(base, struct scope_stage, relay.stage);
    const struct scope *scope = stage->scope;
    struct stage *next = stage->relay.next;

    if (record->type == RECORD_TASK)
        follow_task(stage, RECORD_AS(task, record));
    if (record->type != RECORD_EVENT || RECORD_AS(event, record)->type_id != MARKER_TYPE_ID) {
        next->accept(next, record);
        return;
    }

    const uint32_t *known = map_get(&stage->pids, record->tid);
    uint32_t pid = known ? *known : record->tid;

    if (scope->system_wide
            ? id_list_has(&scope->excluded, pid) && !(record->flags & MARKER_IN_INTERRUPT)
            : !known)
        return;
    stage->copy.length = 0;
    text_add_bytes(&stage->copy, record, record->size);
    record_in(&stage->copy)->pid = pid;
    record_in(&stage->copy)->flags = 0;
    next->accept(next, record_in(&stage->copy));
}

static void free_stage(struct stage *base)
{
    struct scope_stage *stage = CONTAINER_OF(base, struct scope_stage, relay.stage);

    map_free(&stage->pids, free);
    text_free(&stage->copy);
    relay_free(base);
}

static struct stage *after_ordering(struct source *source, struct stage *next)
{
    struct scope_stage *stage = xcalloc(1, sizeof(*stage));

    stage->relay = (struct relay){{accept_record, relay_tick, relay_finish, free_stage},
                                  perf_reader_after_ordering(source, next)};
    stage->scope = marker_source_of(source)->reader.config->scope;
    return &stage->relay.stage;
}

static int start(struct source *base, struct error *error)
{
    struct marker_source *source = marker_source_of(base);
    struct stage *backlog = perf_reader_backlog(&source->reader);
    struct text *buffer = &source->reader.record;
    struct record_event_type *type = record_begin(buffer, RECORD_EVENT_TYPE);

    type->id = MARKER_TYPE_ID;
    type->kind = EVENT_MARKER;
    record_add_text(buffer, CHUNK_NAME, "marker");
    backlog->accept(backlog, record_in(buffer));
    ftrace_buffer_skip(source->buffer, source->reader.config->verbose);
    return perf_reader_start(base, error);
}

static int drain(struct source *base, struct stage *out, uint64_t *complete, struct error *error)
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
    if (!is_first_pid_namespace()) {
        error_format(error, ENOTSUP,
                     "--marker cannot tell whose markers it reads from inside a PID namespace; run "
                     "weft on the host, where --container ID selects a container");
        return NULL;
    }

    struct marker_source *source = xcalloc(1, sizeof(*source));
    struct source *base = &source->reader.source;

    perf_reader_init(&source->reader, config, "markers");
    source->stop_reader = base->stop;
    base->start = start;
    base->drain = drain;
    base->stop = stop;
    base->free = free_source;
    base->after_ordering = after_ordering;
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
