#include "view/recorder.h"

#include "base/alloc.h"

struct recorder {
    struct view view;
    struct recording_writer *writer;
    struct operation_marks written; /* operations whose enter is in the file */
    struct text copy;
    const struct stream *stream; /* NULL before the first item */
    bool has_origin;
};

static struct recorder *recorder_of(struct view *view)
{
    return CONTAINER_OF(view, struct recorder, view);
}

static inline void store(struct recorder *recorder, const struct record *record, struct task *task)
{
    recorder->writer->write(recorder->writer, record, task);
}

static inline void checkpoint_if_wanted(struct recorder *recorder)
{
    if (UNLIKELY(recorder->writer->wants_checkpoint) && recorder->stream)
        recorder->writer->checkpoint(recorder->writer, recorder->stream, &recorder->written);
}

/* The record that set the origin may have been left out. */
static COLD void write_origin(struct recorder *recorder, const struct stream *stream)
{
    struct record_session session = stream->session;

    session.header.size = sizeof(session);
    session.header.time = stream->origin;
    session.header.flags |= SESSION_HOLDS_ENTERS;
    store(recorder, &session.header, NULL);
    recorder->has_origin = true;
}

/* An enter that the filter held back is stored at the time of its exit, to keep the file in order.
 */
static NOINLINE void write_end(struct recorder *recorder, const struct item *item, bool has_enter)
{
    const struct operation *operation = item->operation;
    bool is_keyed = operation->kind != OPERATION_SYSCALL;
    struct {
        struct record_exit exit;
        struct chunk key;
    } lost = {{*item->record, operation->enter->number, operation->enter->abi,
               .entry_time = operation->enter->header.time},
              {CHUNK_OPERATION, .argument = (uint8_t)operation->kind, .address = operation->key}};

    lost.exit.header.size = is_keyed ? sizeof(lost) : sizeof(lost.exit);
    lost.exit.header.type = RECORD_EXIT;
    lost.exit.header.flags = EXIT_NO_RESULT | (is_keyed ? RECORD_KEYED : 0);
    lost.exit.header.time = item->time;

    const struct record *exit = operation->exit ? &operation->exit->header : &lost.exit.header;

    if (!has_enter) {
        struct record *enter = record_copy(&recorder->copy, &operation->enter->header);

        enter->flags |= ENTER_HELD;
        enter->time = exit->time;
        enter->tid = exit->tid;
        store(recorder, enter, item->task);

        struct record_exit *timed = record_copy(&recorder->copy, exit);

        timed->entry_time = operation->entry_time;
        exit = &timed->header;
    }
    if (!operation->detached)
        store(recorder, exit, item->task);
}

static NOINLINE void write_change(struct recorder *recorder, const struct item *item)
{
    struct record_task *change = record_copy(&recorder->copy, item->record);

    if (change->change == TASK_EXITED && item->is_hidden)
        change->change = TASK_GONE;
    store(recorder, &change->header, item->task);
}

static inline void write_item(struct recorder *recorder, const struct item *item)
{
    if (item->kind == ITEM_CONTEXT) {
        if (!item->event_type &&
            (!item->operation || operation_marks_get(&recorder->written, item->operation->id)))
            store(recorder, item->record, item->task);
        return;
    }
    if (UNLIKELY(!recorder->has_origin))
        write_origin(recorder, item->stream);
    if (item->kind == ITEM_FINISHED) {
        bool has_enter = operation_marks_take(&recorder->written, item->operation->id);

        if (UNLIKELY(!has_enter || !item->operation->exit))
            return write_end(recorder, item, has_enter);
    }
    if (item->kind == ITEM_ENTERED && item->time >= item->operation->entry_time + BLOCKED_AFTER)
        return; /* its time has passed, so write_end() stores it */
    if (item->kind == ITEM_ENTERED)
        operation_marks_set(&recorder->written, item->operation->id, true);
    store(recorder, item->record, item->task);
}

static void take_item(struct view *view, const struct item *item)
{
    struct recorder *recorder = recorder_of(view);

    recorder->stream = item->stream;
    if (item->record->type == RECORD_TASK)
        return write_change(recorder, item);
    write_item(recorder, item);
    if (item->kind != ITEM_CONTEXT)
        checkpoint_if_wanted(recorder);
}

static bool end_round(struct view *view, uint64_t now)
{
    struct recorder *recorder = recorder_of(view);
    bool is_healthy = recorder->writer->end_round(recorder->writer, now);

    checkpoint_if_wanted(recorder);
    return is_healthy;
}

static int finish(struct view *view, UNUSED const struct stream *stream, struct error *error)
{
    return recorder_of(view)->writer->finish(recorder_of(view)->writer, error);
}

static void free_recorder(struct view *view)
{
    AUTO_FREE struct recorder *recorder = recorder_of(view);

    recorder->writer->free(recorder->writer);
    operation_marks_free(&recorder->written);
    text_free(&recorder->copy);
}

struct view *recorder_new(struct recording_writer *writer, const struct capture_wants *wants)
{
    struct recorder *recorder = xcalloc(1, sizeof(*recorder));

    recorder->view = (struct view){*wants,
                                   take_item,
                                   end_round,
                                   finish,
                                   free_recorder,
                                   .takes_context = true,
                                   .takes_functions = true};
    recorder->writer = writer;
    return &recorder->view;
}
