#include "output/samples/script.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/escape.h"
#include "base/suggest.h"
#include "output/samples/spelling.h"
#include "output/spelling.h"
#include "record/frames.h"

enum field {
    COMM = 1 << 0,
    PID = 1 << 1,
    TID = 1 << 2,
    CPU = 1 << 3,
    TIME = 1 << 4,
    PERIOD = 1 << 5,
    EVENT = 1 << 6,
    TRACE = 1 << 7,
    ADDRESS = 1 << 8,
    IP = 1 << 9,
    SYMBOL = 1 << 10,
    SYMBOL_OFFSET = 1 << 11,
    DSO = 1 << 12,
    SOURCE_LINE = 1 << 13,

    WHO_AND_WHEN = COMM | TID | CPU | TIME | EVENT,
    WHERE = IP | SYMBOL | SYMBOL_OFFSET | DSO,
};

static const char *const field_names[] = {"comm",   "pid",    "tid",   "cpu",    "time",
                                          "period", "event",  "trace", "addr",   "ip",
                                          "sym",    "symoff", "dso",   "srcline"};

enum {
    COMM_WIDTH = 16,
    ADDRESS_WIDTH = 16,
    ID_WIDTH = 5,
};

/* How the events of one type are shown. */
struct layout {
    unsigned fields;
    bool has_callchains;
    struct text name;
};

struct script_sink {
    struct sink sink;
    struct writer *writer;
    struct text *out;
    struct script_options options;
    const size_t *name_width;
    struct map layouts;
    struct trace_text trace;
    struct text scratch;
};

static int choose_field(struct field_choice *choice, const char *word, struct error *error)
{
    const char *name = word + (*word == '+' || *word == '-');
    struct suggestions nearest = {.wanted = name};

    for (unsigned i = 0; i < ARRAY_SIZE(field_names); i++) {
        suggestions_offer(&nearest, field_names[i]);
        if (strcmp(name, field_names[i]) != 0)
            continue;
        choice->is_whole_list |= name == word;
        *(*word == '-' ? &choice->removed : &choice->added) |= 1U << i;
        return 0;
    }
    error_format(error, EINVAL, "unknown field '%s'; -F takes", name);
    for (size_t i = 0; i < ARRAY_SIZE(field_names); i++)
        error_append(error, "%s %s", i ? "," : "", field_names[i]);
    suggestions_append(&nearest, error);
    return -EINVAL;
}

int script_choose_fields(struct script_options *options, const char *list, struct error *error)
{
    static const char *const prefixes[CLASS_COUNT] = {"trace:", "sw:", "hw:"};
    size_t first = 0;
    size_t end = CLASS_COUNT;
    int result = 0;

    for (size_t i = 0; i < end; i++) {
        if (starts_with(list, prefixes[i])) {
            list += strlen(prefixes[i]);
            first = i;
            end = i + 1;
        }
    }
    for (size_t i = first; i < end && result == 0; i++) {
        char *copy = xstrdup(list);

        if (*list != '+' && *list != '-')
            options->fields[i] = (struct field_choice){.is_whole_list = true};
        for (char *rest = *list ? copy : NULL; rest && result == 0;)
            result = choose_field(&options->fields[i], strsep(&rest, ","), error);
        free(copy);
    }
    return result;
}

bool script_shows_ips(const struct script_options *options)
{
    return options->fields[CLASS_TRACE].added & (WHERE | SOURCE_LINE);
}

bool script_shows_source_lines(const struct script_options *options)
{
    unsigned added = 0;

    for (size_t i = 0; i < CLASS_COUNT; i++)
        added |= options->fields[i].added;
    return added & SOURCE_LINE;
}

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

static void add_who_and_when(struct script_sink *self, const struct item *item, unsigned fields,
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
        spell_seconds(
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

static void add_callchain(struct script_sink *self, const struct item *item, unsigned fields)
{
    const struct chunk *frames = item_frames(item);
    struct frame frame;
    size_t position = 0;

    text_add_char(self->out, '\n');
    for (uint64_t left = self->options.most_frames;
         left && frames && frame_next(frames, &position, &frame); left--) {
        bool is_in_file =
            !(frame.flags & FRAME_KERNEL) && frame.dso[0] && strcmp(frame.dso, "[anon]") != 0;

        text_add_char(self->out, '\t');
        add_frame(self->out, fields, &frame, is_in_file ? frame.file_offset : frame.address);
        text_add_char(self->out, '\n');
    }
}

/* One type has several kinds of notice, so the name comes with the text. */
static void add_aux_notice(struct script_sink *self, const struct item *item, unsigned fields)
{
    struct text name = {0};

    self->scratch.length = 0;

    const char *plain = trace_text_add(&self->trace, item, &self->scratch);

    escape_plain(&name, plain, strlen(plain));
    if (fields & EVENT) {
        add_right_aligned(self->out, &name, *self->name_width);
        text_add(self->out, ": ");
    }
    if (fields & TRACE)
        text_add_bytes(self->out, self->scratch.data, self->scratch.length);
    text_free(&name);
}

static void add_event(struct script_sink *self, const struct item *item,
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
        add_right_aligned(out, &layout->name, *self->name_width);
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

static void accept_item(struct sink *sink, const struct item *item)
{
    struct script_sink *self = CONTAINER_OF(sink, struct script_sink, sink);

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

static bool tick(struct sink *sink, UNUSED uint64_t now)
{
    return writer_flush(CONTAINER_OF(sink, struct script_sink, sink)->writer);
}

static int finish(UNUSED struct sink *sink, UNUSED const struct stream *stream,
                  UNUSED struct error *error)
{
    return 0;
}

static void free_layout(void *layout)
{
    text_free(&((struct layout *)layout)->name);
    free(layout);
}

static void free_sink(struct sink *sink)
{
    struct script_sink *self = CONTAINER_OF(sink, struct script_sink, sink);

    map_free(&self->layouts, free_layout);
    trace_text_free(&self->trace);
    text_free(&self->scratch);
    free(self);
}

struct sink *script_sink_new(struct writer *writer, const struct script_options *options,
                             const size_t *name_width)
{
    struct script_sink *self = xcalloc(1, sizeof(*self));

    *self = (struct script_sink){
        .sink = {.accept = accept_item, .tick = tick, .finish = finish, .free = free_sink},
        .writer = writer,
        .out = writer_text(writer),
        .options = *options,
        .name_width = name_width,
    };
    return &self->sink;
}
