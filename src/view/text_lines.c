/* The default format: perf trace's lines. */

#include <stdlib.h>

#include "base/alloc.h"
#include "decode/event.h"
#include "format/perf.h"
#include "format/perf/columns.h"
#include "format/words.h"
#include "model/view.h"
#include "view/interleave.h"
#include "view/registry.h"

struct text_lines {
    struct interleave interleave;
    struct writer *writer;
    struct text *text;
    struct perf_style style;
    struct call_decoder *calls;
    struct event_decoder *events;
    struct columns columns;
};

static inline void paint(struct text_lines *self, const char *color)
{
    columns_paint(&self->columns, color);
}

static void end_line(struct text_lines *self, const struct chunk *frames)
{
    text_add_char(self->text, '\n');
    if (frames)
        perf_add_frames(self->text, frames);
    writer_commit(self->writer);
}

static void add_call(struct text_lines *self, const struct decoded_call *decoded,
                     enum perf_part part)
{
    paint(self, BOLD);
    text_add_word(self->text, decoded->name);
    paint(self, PLAIN);
    text_add_char(self->text, '(');
    perf_add_fields(self->text, decoded->arguments, part, self->style);
    text_add_char(self->text, ')');
}

static void add_result(struct text_lines *self, const struct decoded_call *decoded)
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

static void print_unfinished(struct text_lines *self, const struct item *item, uint64_t time)
{
    bool is_last = operation_has_role(item->operation, ROLE_NEVER_RETURNS);

    columns_add_time(&self->columns, item->stream, time);
    text_add(self->text, "(         ): ");
    columns_add_task(&self->columns, item);
    add_call(self, decode_call(self->calls, item), PERF_INPUTS);
    text_add(self->text, is_last ? " = ?" : " ...");
    /* The stack follows the result, unless none will come. */
    end_line(self, is_last || item->operation->detached ? item_frames(item) : NULL);
}

static void print_finished(struct text_lines *self, const struct item *item,
                           struct line_split split)
{
    const struct operation *call = item->operation;
    const struct decoded_call *decoded = decode_call(self->calls, item);
    bool continued = split.announced || split.late;

    columns_add_time(&self->columns, item->stream, continued ? item->time : call->entry_time);
    if (decoded->result && !call->untimed)
        columns_add_duration(&self->columns, item->time - MIN(call->entry_time, item->time));
    else
        text_add(self->text, "(         ): ");
    columns_add_task(&self->columns, item);
    if (continued)
        text_add(self->text, " ... [continued]: ");
    add_call(self, decoded, split.announced && !split.late ? PERF_OUTPUTS : PERF_ALL);
    add_result(self, decoded);
    end_line(self, item_frames(item));
}

static void begin_notice(struct text_lines *self, const struct item *item, const char *color,
                         const char *mark)
{
    columns_add_time(&self->columns, item->stream, item->time);
    columns_add_task(&self->columns, item);
    paint(self, color);
    text_add(self->text, mark);
}

static void end_notice(struct text_lines *self, const struct item *item, const char *mark)
{
    text_add(self->text, mark);
    paint(self, PLAIN);
    end_line(self, item_frames(item));
}

static NOINLINE void print_signal(struct text_lines *self, const struct item *item)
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

static NOINLINE void print_task(struct text_lines *self, const struct item *item)
{
    const struct record_task *task = RECORD_AS(task, item->record);

    if (item_shows_exit(item)) {
        begin_notice(self, item, task->status ? RED : FAINT, "+++ ");
        format_exit_status(self->text, task->status);
        end_notice(self, item, " +++");
    } else if (item_replaces_leader(item)) {
        begin_notice(self, item, FAINT, "+++ superseded by execve in thread ");
        text_add_unsigned(self->text, task->other_tid);
        end_notice(self, item, " +++");
    }
}

static NOINLINE void print_event(struct text_lines *self, const struct item *item)
{
    columns_add_time(&self->columns, item->stream, item->time);
    if (item_is_fault(item))
        columns_add_duration(&self->columns, 0);
    columns_add_task(&self->columns, item);
    perf_add_event(self->text, self->events, item, &self->columns.options);
    end_line(self, item_frames(item));
}

static NOINLINE void print_lost(struct text_lines *self, const struct item *item)
{
    columns_add_time(&self->columns, item->stream, item->time);
    paint(self, BOLD RED);
    text_add(self->text, "LOST ");
    text_add_unsigned(self->text, RECORD_AS(lost, item->record)->count);
    end_notice(self, item, " events!");
}

static void show_item(struct interleave *interleave, const struct item *item,
                      struct line_split split)
{
    struct text_lines *self = CONTAINER_OF(interleave, struct text_lines, interleave);

    switch (item->kind) {
    case ITEM_ENTERED:
        print_unfinished(self, item, item->operation->entry_time);
        break;
    case ITEM_FINISHED:
        if (item->operation->exit || (!item->operation->detached &&
                                      !operation_has_role(item->operation, ROLE_NEVER_RETURNS)))
            print_finished(self, item, split);
        else if (!split.announced)
            print_unfinished(self, item, split.late ? item->time : item->operation->entry_time);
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

static void free_lines(struct view *view)
{
    struct text_lines *self = CONTAINER_OF(view, struct text_lines, interleave.view);

    interleave_destroy(&self->interleave);
    free(self);
}

static struct view *open_lines(const struct view_context *context)
{
    const struct line_options *options = context->lines;
    struct text_lines *self = xmalloc(sizeof(*self));

    *self = (struct text_lines){
        .interleave = {{line_wants(&options->decode), interleave_accept, interleave_tick,
                        .free = free_lines},
                       show_item},
        .writer = context->output,
        .text = writer_text(context->output),
        .columns = {.text = writer_text(context->output), .options = *options},
        .style = {options->show_zeros, options->show_prefix, .own_names = true},
        .calls = decoders_for_calls(context->decoders, &options->decode),
        .events = decoders_for_events(context->decoders),
    };
    self->interleave.view.wants.bare_results = true;
    return &self->interleave.view;
}

const struct line_format perf_line_format = {.open = open_lines};
