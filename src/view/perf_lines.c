/* The default format: perf trace's lines. */
#include "view/lines.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "decode/event.h"
#include "format/perf.h"
#include "format/perf/columns.h"
#include "format/words.h"
#include "view/interleave.h"
#include "view/items.h"

struct perf_sink {
    struct sink sink;
    struct writer *writer;
    struct text *text;
    struct line_options options;
    struct perf_style style;
    struct call_decoder *calls;
    struct event_decoder *events;
    struct columns columns;
};

static inline void paint(struct perf_sink *self, const char *color)
{
    columns_paint(&self->columns, color);
}

static void end_line(struct perf_sink *self, const struct chunk *frames)
{
    text_add_char(self->text, '\n');
    if (frames)
        perf_add_frames(self->text, frames);
    writer_commit(self->writer);
}

static void add_call(struct perf_sink *self, const struct decoded_call *decoded,
                     enum perf_part part)
{
    paint(self, BOLD);
    text_add_word(self->text, decoded->name);
    paint(self, PLAIN);
    text_add_char(self->text, '(');
    perf_add_fields(self->text, decoded->arguments, part, self->style);
    text_add_char(self->text, ')');
}

static void add_result(struct perf_sink *self, const struct decoded_call *decoded)
{
    const struct value *result = decoded->result;

    text_add(self->text, " = ");
    if (decoded->error) {
        paint(self, RED);
        text_add(self->text, "-1 ");
        format_errno(self->text, decoded->error);
        paint(self, PLAIN);
    } else if (!result) {
        text_add_char(self->text, '?');
    } else if (result->kind == VALUE_DESCRIPTOR) {
        text_add_signed(self->text, (int64_t)result->raw);
    } else {
        perf_add_value(self->text, result, self->style);
    }
    if (decoded->detail) {
        text_add(self->text, " (");
        perf_add_members(self->text, decoded->detail, self->style);
        text_add_char(self->text, ')');
    }
}

static void print_unfinished(struct perf_sink *self, const struct item *item)
{
    bool is_last = call_never_returns(item->call);

    columns_add_time(&self->columns, item->stream,
                     item->call->late ? item->time : item->call->entry_time);
    text_add(self->text, "(         ): ");
    columns_add_task(&self->columns, item);
    add_call(self, decode_call(self->calls, item), PERF_INPUTS);
    text_add(self->text, is_last ? " = ?" : " ...");
    /* The stack follows the result, unless none will come. */
    end_line(self, is_last || item->call->detached ? item_frames(item) : NULL);
}

static void print_finished(struct perf_sink *self, const struct item *item)
{
    const struct call *call = item->call;
    const struct decoded_call *decoded = decode_call(self->calls, item);
    bool continued = call->announced || call->late;

    columns_add_time(&self->columns, item->stream, continued ? item->time : call->entry_time);
    if (decoded->result && !call->untimed)
        columns_add_duration(&self->columns, item->time - MIN(call->entry_time, item->time));
    else
        text_add(self->text, "(         ): ");
    columns_add_task(&self->columns, item);
    if (continued)
        text_add(self->text, " ... [continued]: ");
    add_call(self, decoded, call->announced && !call->late ? PERF_OUTPUTS : PERF_ALL);
    add_result(self, decoded);
    end_line(self, item_frames(item));
}

static void begin_notice(struct perf_sink *self, const struct item *item, const char *color,
                         const char *mark)
{
    columns_add_time(&self->columns, item->stream, item->time);
    columns_add_task(&self->columns, item);
    paint(self, color);
    text_add(self->text, mark);
}

static void end_notice(struct perf_sink *self, const struct item *item, const char *mark)
{
    text_add(self->text, mark);
    paint(self, PLAIN);
    end_line(self, item_frames(item));
}

static NOINLINE void print_signal(struct perf_sink *self, const struct item *item)
{
    bool stopped = item->record->flags & SIGNAL_STOPPED;
    const struct value *info = stopped ? NULL : decode_signal(self->calls, item);

    begin_notice(self, item, YELLOW, stopped ? "--- stopped by " : "--- ");
    format_signal(self->text, RECORD_AS(signal, item->record)->signal);
    if (info && info->children && info->children->next) {
        text_add(self->text, " (");
        perf_add_members(self->text, info->children->next, self->style);
        text_add_char(self->text, ')');
    }
    end_notice(self, item, " ---");
}

static NOINLINE void print_task(struct perf_sink *self, const struct item *item)
{
    const struct record_task *task = RECORD_AS(task, item->record);

    if (task->change == TASK_EXITED) {
        begin_notice(self, item, task->status ? RED : FAINT, "+++ ");
        format_exit_status(self->text, task->status);
        end_notice(self, item, " +++");
    } else if (task_replaces_leader(task)) {
        begin_notice(self, item, FAINT, "+++ superseded by execve in thread ");
        text_add_unsigned(self->text, task->other_tid);
        end_notice(self, item, " +++");
    }
}

static NOINLINE void print_event(struct perf_sink *self, const struct item *item)
{
    columns_add_time(&self->columns, item->stream, item->time);
    if (item_is_fault(item))
        columns_add_duration(&self->columns, 0);
    columns_add_task(&self->columns, item);
    perf_add_event(self->text, self->events, item, &self->options);
    end_line(self, item_frames(item));
}

static NOINLINE void print_lost(struct perf_sink *self, const struct item *item)
{
    columns_add_time(&self->columns, item->stream, item->time);
    paint(self, BOLD RED);
    text_add(self->text, "LOST ");
    text_add_unsigned(self->text, RECORD_AS(lost, item->record)->count);
    end_notice(self, item, " events!");
}

static void accept_item(struct sink *sink, const struct item *item)
{
    struct perf_sink *self = CONTAINER_OF(sink, struct perf_sink, sink);

    switch (item->kind) {
    case ITEM_CALL_ENTERED:
        print_unfinished(self, item);
        break;
    case ITEM_CALL_FINISHED:
        if (item->call->exit || (!item->call->detached && !call_never_returns(item->call)))
            print_finished(self, item);
        else if (!item->call->announced)
            print_unfinished(self, item);
        break;
    case ITEM_SIGNAL:
        print_signal(self, item);
        break;
    case ITEM_TASK:
        print_task(self, item);
        break;
    case ITEM_EVENT:
    case ITEM_AUX:
        print_event(self, item);
        break;
    case ITEM_LOST:
        print_lost(self, item);
        break;
    default:
        break;
    }
}

static bool flush_lines(struct sink *sink, uint64_t now UNUSED)
{
    return writer_flush(CONTAINER_OF(sink, struct perf_sink, sink)->writer);
}

static int finish_lines(struct sink *sink, const struct stream *stream UNUSED,
                        struct error *error UNUSED)
{
    flush_lines(sink, 0);
    return 0;
}

static void free_sink(struct sink *sink)
{
    struct perf_sink *self = CONTAINER_OF(sink, struct perf_sink, sink);

    call_decoder_free(self->calls);
    event_decoder_free(self->events);
    free(self);
}

struct sink *perf_sink_new(struct writer *writer, const struct line_options *options)
{
    struct perf_sink *self = xmalloc(sizeof(*self));

    *self = (struct perf_sink){
        .sink = {line_wants(&options->decode), accept_item, flush_lines, finish_lines, free_sink},
        .writer = writer,
        .text = writer_text(writer),
        .options = *options,
        .columns = {.text = writer_text(writer), .options = *options},
        .style = {options->show_zeros, options->show_prefix, .own_names = true},
        .calls = call_decoder_new(&options->decode),
        .events = event_decoder_new(),
    };
    self->sink.wants.bare_results = true;
    return interleave_new(&self->sink);
}
