#include "store/gate.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "model/tracker.h"
#include "record/chunks.h"

struct gate_sink {
    struct sink sink;
    struct stage *recorder;
    struct text copy;
    bool has_origin;
    bool passed; /* the record in hand made an item that came through */
};

struct gate {
    struct relay relay;
    struct gate_sink *end;
};

static void write_record(struct gate_sink *gate, const struct record *record)
{
    gate->recorder->accept(gate->recorder, record);
}

static void *copy_of(struct gate_sink *gate, const struct record *record)
{
    gate->copy.length = 0;
    text_add_bytes(&gate->copy, record, record->size);
    return gate->copy.data;
}

/* The record that set the origin may have been left out. */
static void write_origin(struct gate_sink *gate, const struct stream *stream)
{
    struct record_session session = stream->session;

    session.header.size = sizeof(session);
    session.header.time = stream->origin;
    session.header.flags |= SESSION_HOLDS_ENTERS;
    write_record(gate, &session.header);
    gate->has_origin = true;
}

static void write_call_end(struct gate_sink *gate, const struct item *item)
{
    const struct call *call = item->call;
    struct record_exit lost = {*item->record, call->enter->number, call->enter->abi,
                               .entry_time = call->enter->header.time};

    lost.header.size = sizeof(lost);
    lost.header.type = RECORD_EXIT;
    lost.header.flags = EXIT_NO_RESULT;
    lost.header.time = item->time;

    const struct record *exit = call->exit ? &call->exit->header : &lost.header;

    if (!call->announced) {
        struct record *enter = copy_of(gate, &call->enter->header);

        enter->flags |= ENTER_HELD;
        enter->time = exit->time;
        enter->tid = exit->tid;
        write_record(gate, enter);

        struct record_exit *timed = copy_of(gate, exit);

        timed->entry_time = call->entry_time;
        exit = &timed->header;
    }
    if (!call->detached)
        write_record(gate, exit);
}

static void accept_item(struct sink *sink, const struct item *item)
{
    struct gate_sink *gate = CONTAINER_OF(sink, struct gate_sink, sink);

    if (item->kind == ITEM_TASK) {
        gate->passed = true;
        return;
    }
    if (UNLIKELY(!gate->has_origin))
        write_origin(gate, item->stream);
    if (item->kind == ITEM_CALL_ENTERED)
        item->call->announced = true;
    if (item->kind == ITEM_CALL_FINISHED)
        write_call_end(gate, item);
    else
        write_record(gate, item->record);
}

static bool tick_sink(struct sink *sink, uint64_t now)
{
    struct stage *recorder = CONTAINER_OF(sink, struct gate_sink, sink)->recorder;

    return recorder->tick(recorder, now);
}

static int finish_sink(struct sink *sink, UNUSED const struct stream *stream, struct error *error)
{
    struct stage *recorder = CONTAINER_OF(sink, struct gate_sink, sink)->recorder;

    return recorder->finish(recorder, error);
}

static void free_sink(struct sink *sink)
{
    struct gate_sink *gate = CONTAINER_OF(sink, struct gate_sink, sink);

    gate->recorder->free(gate->recorder);
    text_free(&gate->copy);
    free(gate);
}

struct sink *gate_sink_new(struct stage *recorder, const struct capture_wants *wants)
{
    struct gate_sink *gate = xcalloc(1, sizeof(*gate));

    gate->sink = (struct sink){*wants, accept_item, tick_sink, finish_sink, free_sink};
    gate->recorder = recorder;
    return &gate->sink;
}

/* Whether the record is kept whatever the narrowing says, since it makes no line itself. */
static bool is_context(const struct record *record)
{
    switch (record->type) {
    case RECORD_ENTER:
    case RECORD_EXIT:
    case RECORD_SIGNAL:
    case RECORD_EVENT:
    case RECORD_TOTALS:
    case RECORD_LOST:
        return false;
    case RECORD_AUX:
        return RECORD_AS(aux, record)->notice == AUX_DATA;
    default:
        return true;
    }
}

static void accept_record(struct stage *stage, const struct record *record)
{
    struct gate *gate = CONTAINER_OF(stage, struct gate, relay.stage);
    struct gate_sink *end = gate->end;

    end->passed = false;
    gate->relay.next->accept(gate->relay.next, record);
    if (!is_context(record))
        return;
    if (record->type == RECORD_TASK && RECORD_AS(task, record)->change == TASK_EXITED &&
        !(end->passed && end->sink.wants.signals)) {
        struct record_task *silent = copy_of(end, record);

        silent->change = TASK_GONE;
        record = &silent->header;
    }
    write_record(end, record);
}

struct stage *gate_new(struct sink *narrowed, struct sink *gate_sink)
{
    struct gate *gate = xcalloc(1, sizeof(*gate));

    gate->relay = (struct relay){{accept_record, relay_tick, relay_finish, relay_free},
                                 tracker_new(narrowed)};
    gate->end = CONTAINER_OF(gate_sink, struct gate_sink, sink);
    gate->end->sink.wants = narrowed->wants;
    return &gate->relay.stage;
}
