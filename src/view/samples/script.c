#include "view/samples/script.h"

#include <linux/perf_event.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "format/words.h"
#include "record/frames.h"
#include "view/samples/columns.h"
#include "view/samples/script_fields.h"

enum {
    COMM_WIDTH = 16,
    ADDRESS_WIDTH = 16,
    ID_WIDTH = 5,
    MAX_NAME_WIDTH = 256,
};

/* How the events of one type are shown. */
struct layout {
    unsigned fields;
    bool has_callchains;
    struct text name;
};

struct script_view {
    struct view view;
    struct writer *writer;
    struct text *out;
    struct script_options options;
    struct map layouts;
    struct trace_text trace;
    struct text scratch;
};

static struct layout *new_layout(const struct script_options *options, const struct item *item)
{
    const struct event_type *type = item->event_type;
    const struct chunk *chunk = record_find_chunk(type->definition, CHUNK_ATTRIBUTES);
    struct layout *layout = xcalloc(1, sizeof(*layout));
    struct perf_event_attr attributes = {0};

    if (chunk)
        memcpy(&attributes, chunk_data(chunk), MIN(chunk->length, sizeof(attributes)));
    layout->has_callchains = !options->hide_callchains && item->kind == ITEM_EVENT &&
                             (attributes.sample_type & PERF_SAMPLE_CALLCHAIN || item_frames(item));

    bool is_trace = type->kind == EVENT_TRACEPOINT || type->kind == EVENT_AUX;
    enum event_class class =
        attributes.type == PERF_TYPE_SOFTWARE ? CLASS_SOFTWARE : CLASS_HARDWARE;
    const struct field_choice *choice = &options->fields[is_trace ? CLASS_TRACE : class];
    unsigned usual =
        WHO_AND_WHEN | (is_trace ? TRACE : PERIOD | WHERE) | (layout->has_callchains ? WHERE : 0);
    unsigned implied = (choice->added & (WHERE | SOURCE_LINE) ? IP : 0) |
                       (choice->added & SYMBOL_OFFSET ? SYMBOL : 0);

    layout->fields =
        ((choice->is_whole_list ? 0 : usual) | choice->added | implied) & ~choice->removed;
    if (item->kind == ITEM_AUX)
        layout->fields &= WHO_AND_WHEN | PID | TRACE;
    layout->has_callchains &= (layout->fields & IP) != 0;
    escape_plain(&layout->name, type->name, strlen(type->name));
    return layout;
}

static void add_right_aligned(struct text *out, const struct text *text, size_t width)
{
    if (text->length < width)
        text_add_repeated(out, ' ', width - text->length);
    text_add_bytes(out, text->data, text->length);
}

static void add_ids(struct text *out, unsigned fields, const struct record *record)
{
    text_add_padded(out, fields & PID ? record->pid : record->tid, ID_WIDTH, ' ');
    if (fields & PID && fields & TID) {
        text_add_char(out, '/');

        size_t end = out->length + ID_WIDTH;

        text_add_unsigned(out, record->tid);
        if (out->length < end)
            text_add_repeated(out, ' ', end - out->length);
    }
    text_add_char(out, ' ');
}

static void add_who_and_when(struct script_view *self, const struct item *item, unsigned fields,
                             size_t comm_width)
{
    const struct record *record = item->record;
    struct text *out = self->out;

    if (fields & COMM) {
        self->scratch.length = 0;
        add_task_name(&self->scratch, item);
        add_right_aligned(out, &self->scratch, comm_width);
        text_add_char(out, ' ');
    }
    if (fields & (PID | TID))
        add_ids(out, fields, record);
    if (fields & CPU && record->cpu != CPU_UNKNOWN) {
        text_add_char(out, '[');
        text_add_padded(out, record->cpu, 3, '0');
        text_add(out, "] ");
    }
    if (fields & TIME) {
        format_seconds(
            out, self->options.relative_time ? item->time - item->stream->origin : record->time,
            ID_WIDTH, self->options.nanoseconds ? 9 : 6);
        text_add(out, ": ");
    }
}

static void add_frame(struct text *out, unsigned fields, const struct frame *frame,
                      uint64_t address)
{
    add_bare_hex(out, address, ADDRESS_WIDTH);
    if (fields & SYMBOL && !frame->symbol[0]) {
        text_add(out, " [unknown]");
    } else if (fields & SYMBOL) {
        text_add_char(out, ' ');
        escape_plain(out, frame->symbol, strlen(frame->symbol));
        if (fields & SYMBOL_OFFSET) {
            text_add(out, "+0x");
            add_bare_hex(out, frame->symbol_offset, 0);
        }
    }
    if (frame->flags & FRAME_INLINED) {
        text_add(out, " (inlined)");
    } else if (fields & DSO) {
        text_add(out, " (");
        add_dso(out, frame, true);
        text_add_char(out, ')');
    }
    if (fields & SOURCE_LINE && frame->file[0]) {
        text_add(out, "\n  ");
        escape_plain(out, basename(frame->file), strlen(basename(frame->file)));
        text_add_char(out, ':');
        text_add_unsigned(out, frame->line);
    }
}

static void add_callchain(struct script_view *self, const struct item *item, unsigned fields)
{
    const struct chunk *frames = item_frames(item);
    struct frame frame;
    size_t position = 0;

    text_add_char(self->out, '\n');
    for (uint64_t left = self->options.max_frames;
         left && frames && frame_next(frames, &position, &frame); left--) {
        bool is_in_file =
            !(frame.flags & FRAME_KERNEL) && frame.dso[0] && strcmp(frame.dso, "[anon]") != 0;

        text_add_char(self->out, '\t');
        add_frame(self->out, fields, &frame, is_in_file ? frame.file_offset : frame.address);
        text_add_char(self->out, '\n');
    }
}

/* One type has several kinds of notice, so the name comes with the text. */
static void add_aux_notice(struct script_view *self, const struct item *item, unsigned fields)
{
    SCOPED(text_free) struct text name = {0};

    self->scratch.length = 0;

    const char *plain = trace_text_add(&self->trace, item, &self->scratch);

    escape_plain(&name, plain, strlen(plain));
    if (fields & EVENT) {
        add_right_aligned(self->out, &name, MIN(item->stream->longest_event_name, MAX_NAME_WIDTH));
        text_add(self->out, ": ");
    }
    if (fields & TRACE)
        text_add_bytes(self->out, self->scratch.data, self->scratch.length);
}

static void add_event(struct script_view *self, const struct item *item,
                      const struct layout *layout)
{
    const struct record_event *event = RECORD_AS(event, item->record);
    unsigned fields = layout->fields;
    struct text *out = self->out;

    if (fields & PERIOD) {
        text_add_padded(out, event->period, 10, ' ');
        text_add_char(out, ' ');
    }
    if (fields & EVENT) {
        add_right_aligned(out, &layout->name,
                          MIN(item->stream->longest_event_name, MAX_NAME_WIDTH));
        text_add(out, ": ");
    }
    if (fields & TRACE)
        trace_text_add(&self->trace, item, out);
    if (fields & ADDRESS)
        add_bare_hex(out, event->address, ADDRESS_WIDTH);
    if (layout->has_callchains) {
        add_callchain(self, item, fields);
    } else if (fields & IP) {
        struct frame frame = frame_of_ip(item->record);

        text_add_char(out, ' ');
        add_frame(out, fields, &frame, event->ip);
    }
}

static void accept_item(struct view *view, const struct item *item)
{
    struct script_view *self = CONTAINER_OF(view, struct script_view, view);

    if (item->kind == ITEM_LOST && self->options.show_lost) {
        add_who_and_when(self, item, WHO_AND_WHEN, COMM_WIDTH);
        text_add(self->out, "PERF_RECORD_LOST lost ");
        text_add_unsigned(self->out, RECORD_AS(lost, item->record)->count);
        text_add_char(self->out, '\n');
    }
    if (item->kind != ITEM_EVENT && item->kind != ITEM_AUX)
        return;

    struct layout *layout = map_get(&self->layouts, item->event_type->id);

    if (UNLIKELY(!layout))
        map_put(&self->layouts, item->event_type->id, layout = new_layout(&self->options, item));
    if (!layout->fields)
        return;
    add_who_and_when(self, item, layout->fields, layout->has_callchains ? 0 : COMM_WIDTH);
    if (item->kind == ITEM_AUX)
        add_aux_notice(self, item, layout->fields);
    else
        add_event(self, item, layout);
    text_add_char(self->out, '\n');
    writer_commit(self->writer);
}

static void free_layout(void *layout)
{
    text_free(&((struct layout *)layout)->name);
    free(layout);
}

static void free_view(struct view *view)
{
    AUTO_FREE struct script_view *self = CONTAINER_OF(view, struct script_view, view);

    map_free(&self->layouts, free_layout);
    trace_text_free(&self->trace);
    text_free(&self->scratch);
}

struct view *script_view_new(struct writer *writer, const struct script_options *options)
{
    struct script_view *self = xcalloc(1, sizeof(*self));

    *self = (struct script_view){
        .view = {.accept = accept_item, .free = free_view},
        .writer = writer,
        .out = writer_text(writer),
        .options = *options,
    };
    return &self->view;
}
