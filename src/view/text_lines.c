#include "view/text_lines.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "format/dns.h"
#include "format/notes.h"
#include "model/functions.h"
#include "model/injected.h"
#include "view/printers.h"

enum {
    NOTE_INDENT = 24,
    CALL_INDENT = 2,
};

struct text_lines {
    struct interleave interleave;
    struct printers *printers;
    struct text *text;
    struct perf_style style;
    const struct text_style *look;
    struct call_decoder *calls, *executions;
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
}

static void add_call(struct text_lines *self, const struct decoded_call *decoded,
                     enum perf_part part)
{
    paint(self, BOLD);
    text_add_word(self->text, decoded->name);
    paint(self, PLAIN);
    text_add_char(self->text, '(');
    self->look->add_arguments(self->text, decoded->arguments, part, self->style);
    text_add_char(self->text, ')');
}

static void add_result(struct text_lines *self, const struct decoded_call *decoded)
{
    const struct value *result = decoded->result;

    text_add(self->text, " = ");
    if (decoded->error) {
        paint(self, RED);
        text_add(self->text, "-1 ");
        self->look->add_error(self->text, decoded->error);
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
    if (decoded->dns)
        format_dns(self->text, decoded->dns);
}

static const struct decoded_call *decode(struct text_lines *self, const struct item *item)
{
    bool executes = operation_has_role(item->operation, ROLE_EXECUTES);

    return decode_call(executes ? self->executions : self->calls, item);
}

/* `record` is the one that was made at `time`. */
static inline void begin_line(struct text_lines *self, const struct item *item, uint64_t time,
                              const struct record *record)
{
    columns_add_time(&self->columns, item->stream, time);
    if (UNLIKELY(self->columns.options.show_cpu || stream_is_among_hosts(item->stream)))
        format_place(self->text, item->stream, record, self->columns.options.show_cpu);
}

static inline void add_task_and_depth(struct text_lines *self, const struct item *item)
{
    columns_add_task(&self->columns, item);
    if (UNLIKELY(item->operation->depth))
        text_add_repeated(self->text, ' ', (size_t)item->operation->depth * CALL_INDENT);
}

/* Its names come from a file, and each of its arguments was asked for. */
static NOINLINE void print_function(struct text_lines *self, const struct item *item,
                                    struct line_split split)
{
    const struct operation *call = item->operation;
    const struct decoded_call *decoded = decode_function(self->events, item);
    struct perf_style style = {.show_zeros = true, .show_prefix = self->style.show_prefix};
    bool is_open = item->kind == ITEM_ENTERED || call->detached;
    bool continued = !is_open && (split.announced || split.late);
    uint64_t duration = item->time - MIN(call->entry_time, item->time);

    if (is_open && split.announced)
        return;
    begin_line(self, item, continued || split.late ? item->time : call->entry_time,
               continued ? item->record : &call->enter->header);
    self->look->add_duration(&self->columns, call->exit ? &duration : NULL);
    add_task_and_depth(self, item);
    if (continued)
        text_add(self->text, self->look->continued + (*self->look->continued == ' '));
    paint(self, BOLD);
    escape_plain(self->text, decoded->name, strlen(decoded->name));
    paint(self, PLAIN);
    text_add_char(self->text, '(');
    self->look->add_arguments(self->text, decoded->arguments,
                              split.announced && !split.late ? PERF_OUTPUTS : PERF_ALL, style);
    text_add(self->text, is_open           ? ") ..."
                         : !call->exit     ? ") = ?"
                         : decoded->result ? ") = "
                                           : ")");
    if (call->exit && decoded->result) {
        paint(self, call->exit->result < 0 ? RED : PLAIN);
        perf_add_value(self->text, decoded->result, style);
        paint(self, PLAIN);
    }
    if (function_is_in_interrupt(call))
        text_add(self->text, " (in an interrupt)");
    end_line(self, split.announced ? NULL : item_frames(item));
}

static void print_unfinished(struct text_lines *self, const struct item *item, uint64_t time)
{
    bool is_last = operation_never_returns(item->operation);

    begin_line(self, item, time, &item->operation->enter->header);
    self->look->add_duration(&self->columns, NULL);
    add_task_and_depth(self, item);
    add_call(self, decode(self, item), PERF_INPUTS);
    text_add(self->text, is_last ? " = ?" : " ...");
    /* The stack follows the result, unless none will come, or may not for a long time. */
    bool has_stack =
        is_last || item->operation->detached || item->operation->enter->header.flags & ENTER_FOUND;

    end_line(self, has_stack ? item_frames(item) : NULL);
}

static void print_finished(struct text_lines *self, const struct item *item,
                           struct line_split split)
{
    const struct operation *call = item->operation;
    const struct decoded_call *decoded = decode(self, item);
    bool continued = split.announced || split.late;
    uint64_t duration = item->time - MIN(call->entry_time, item->time);

    begin_line(self, item, continued ? item->time : call->entry_time,
               continued ? item->record : &call->enter->header);
    self->look->add_duration(&self->columns, decoded->result && !call->untimed ? &duration : NULL);
    add_task_and_depth(self, item);
    if (continued)
        text_add(self->text, self->look->continued);
    add_call(self, decoded, split.announced && !split.late ? PERF_OUTPUTS : PERF_ALL);
    add_result(self, decoded);
    if (UNLIKELY(operation_injected(call)) && call->exit)
        format_injected(self->text, operation_injected(call));
    /* Here the signal's own line may be left out. */
    if (UNLIKELY(operation_injected(call) == INJECTED_SIGNAL))
        text_add(self->text, " (INJECTED: signal)");
    if (UNLIKELY(self->columns.options.why)) {
        text_add_char(self->text, '\n');
        format_notes(self->text, call, NOTE_INDENT);
        self->text->length--;
    }
    end_line(self, item_frames(item));
}

static void begin_notice(struct text_lines *self, const struct item *item, const char *color,
                         const char *mark)
{
    begin_line(self, item, item->time, item->record);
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
    } else if (item_shows_takeover(item)) {
        begin_notice(self, item, FAINT, "+++ superseded by execve in thread ");
        text_add_unsigned(self->text, task->other_tid);
        end_notice(self, item, " +++");
    }
}

static NOINLINE void print_event(struct text_lines *self, const struct item *item)
{
    begin_line(self, item, item->time, item->record);
    if (item_is_fault(item))
        self->look->add_duration(&self->columns, &(uint64_t){0});
    columns_add_task(&self->columns, item);
    perf_add_event(self->text, self->events, item, &self->columns.options);
    end_line(self, item_frames(item));
}

static NOINLINE void print_gap(struct text_lines *self, const struct item *item)
{
    struct operation notes = item_gap_notes(item);

    begin_line(self, item, item->time, item->record);
    self->look->add_duration(&self->columns, &(uint64_t){item_gap_length(item)});
    columns_add_task(&self->columns, item);
    text_add(self->text, item->record->flags & GAP_PARTIAL
                             ? "--- no syscalls for at least this long ---\n"
                             : "--- no syscalls ---\n");
    format_notes(self->text, &notes, NOTE_INDENT);
    self->text->length--;
    end_line(self, item_frames(item));
}

static NOINLINE void print_lost(struct text_lines *self, const struct item *item)
{
    begin_line(self, item, item->time, item->record);
    paint(self, BOLD RED);
    text_add(self->text, "LOST ");
    text_add_unsigned(self->text, RECORD_AS(lost, item->record)->count);
    end_notice(self, item, " events!");
}

static void print_item(void *printer, const struct item *item, struct line_split split)
{
    struct text_lines *self = printer;

    if (UNLIKELY(item->opens_group))
        text_add(self->text, "--\n");
    if (UNLIKELY(item->event_type && (item->kind == ITEM_ENTERED || item->kind == ITEM_FINISHED)))
        return print_function(self, item, split);
    switch (item->kind) {
    case ITEM_ENTERED:
        print_unfinished(self, item, item->operation->entry_time);
        break;
    case ITEM_FINISHED:
        if (item->operation->exit ||
            (!item->operation->detached && !operation_never_returns(item->operation)))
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
    case ITEM_GAP:
        print_gap(self, item);
        break;
    case ITEM_LOST:
        print_lost(self, item);
        break;
    default:
        break;
    }
}

static void attach(void *printer, struct text *text, struct decoders *decoders)
{
    struct text_lines *self = printer;
    struct decode_options decode = self->columns.options.decode;

    self->text = self->columns.text = text;
    self->events = decoders_for_events(decoders);
    self->calls = decoders_for_calls(decoders, &decode);
    if (self->look->whole_arguments)
        decode.string_limit = MAX(decode.string_limit, (uint32_t)WHOLE_ARGUMENT_LIMIT);
    self->executions = decoders_for_calls(decoders, &decode);
}

void text_line_add(struct text *text, const struct item *item, const struct line_options *options,
                   struct decoders *decoders, const struct text_style *style)
{
    struct text_lines self = {.columns.options = *options,
                              .style = {options->show_zeros, options->show_prefix, true},
                              .look = style};

    attach(&self, text, decoders);
    print_item(&self, item, (struct line_split){0});
}

static struct printers *printers_of(struct view *view)
{
    return CONTAINER_OF(view, struct text_lines, interleave.view)->printers;
}

static void show_item(struct interleave *interleave, const struct item *item,
                      struct line_split split)
{
    printers_print(printers_of(&interleave->view), item, split);
}

static bool tick(struct view *view, uint64_t now)
{
    interleave_tick(view, now);
    printers_tick(printers_of(view));
    return true;
}

static int finish(struct view *view, const struct stream *stream UNUSED, struct error *error UNUSED)
{
    printers_finish(printers_of(view));
    return 0;
}

static void free_lines(struct view *view)
{
    struct text_lines *self = CONTAINER_OF(view, struct text_lines, interleave.view);

    printers_free(self->printers);
    interleave_destroy(&self->interleave);
    free(self);
}

struct view *text_lines_new(const struct view_context *context, const struct text_style *style)
{
    static const struct printer_type type = {sizeof(struct text_lines), attach,
                                             .print = print_item};
    const struct line_options *options = context->lines;
    struct text_lines *self = xmalloc(sizeof(*self));

    *self = (struct text_lines){
        .interleave = {{line_wants(&options->decode), interleave_accept, tick, finish,
                        .free = free_lines},
                       .show = show_item},
        .columns.options = *options,
        .style = {options->show_zeros, options->show_prefix, .own_names = true},
        .look = style,
    };
    self->printers = printers_new(context, &type, self);
    self->interleave.view.takes_functions = true;
    self->interleave.view.wants.bare_results = true;
    self->interleave.view.wants.whole_arguments = style->whole_arguments;
    self->interleave.view.wants.context = options->show_cpu;
    return &self->interleave.view;
}
