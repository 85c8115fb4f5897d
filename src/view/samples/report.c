#include "view/samples/report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/escape.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "record/frames.h"
#include "tracefs/event_format.h"
#include "view/samples/columns.h"
#include "view/samples/ranking.h"
#include "view/totals.h"

static const char *const key_names[SORT_KEY_COUNT] = {"comm", "pid",    "cpu",    "trace",
                                                      "dso",  "symbol", "srcline"};

/* What makes a group, with its places after it. */
struct group_key {
    const struct ranking *ranking;
    const char *cells[SORT_DSO];
};

struct report_view {
    struct view view;
    struct writer *writer;
    struct report_options options;
    struct map rankings; /* by event type */
    struct ranking **order;
    size_t count;
    struct interner texts, places, groups;
    struct trace_text trace;
    struct text cell, key;
    uint64_t lost;
};

static int choose_key(struct sort_keys *sort, const char *name, struct error *error)
{
    struct suggestions nearest = {.wanted = name};

    for (enum sort_key key = 0; key < SORT_KEY_COUNT; key++) {
        bool is_new = true;

        suggestions_offer(&nearest, key_names[key]);
        if (strlen(name) < 3 || strncasecmp(name, key_names[key], strlen(name)) != 0)
            continue;
        for (size_t i = 0; i < sort->count; i++)
            is_new &= sort->keys[i] != key;
        if (is_new)
            sort->keys[sort->count++] = key;
        return 0;
    }
    error_format(error, EINVAL,
                 "unknown key '%s'; --sort takes comm, pid, cpu, trace, dso, symbol and srcline",
                 name);
    return suggestions_append(&nearest, error);
}

int report_choose_keys(struct sort_keys *sort, const char *list, struct error *error)
{
    sort->count = 0;
    FOR_EACH_WORD(name, list)
        if (choose_key(sort, name, error) < 0)
            return error_result(error);
    return sort->count ? 0 : choose_key(sort, "", error);
}

/* The one copy of what is in `cell`, which is left empty. */
static const char *take_cell(struct report_view *self)
{
    const char *text = intern(&self->texts, text_string(&self->cell), self->cell.length, 0, NULL);

    self->cell.length = 0;
    return text;
}

/* A probe without arguments prints only its own address. */
static bool has_own_fields(const struct event_type *type)
{
    const struct chunk *text = record_find_chunk(type->definition, CHUNK_FORMAT);
    struct event_format *format = text ? event_format_parse(chunk_data(text), text->length) : NULL;
    bool found = false;

    for (size_t i = 0; format && i < format->field_count; i++)
        found |= !format->fields[i].is_common && !starts_with(format->fields[i].name, "__probe_");
    if (format)
        event_format_free(format);
    return found;
}

static struct ranking *ranking_of(struct report_view *self, const struct event_type *type)
{
    struct ranking *ranking = map_get(&self->rankings, type->id);

    if (ranking)
        return ranking;
    map_put(&self->rankings, type->id, ranking = xcalloc(1, sizeof(*ranking)));
    *ARRAY_PUSH(self->order, self->count) = ranking;
    escape_plain(&self->cell, type->name, strlen(type->name));
    ranking->event = take_cell(self);
    if (self->options.sort.count)
        ranking->sort = self->options.sort;
    else if (has_own_fields(type))
        ranking->sort = (struct sort_keys){{SORT_TRACE}, 1};
    else
        ranking->sort = (struct sort_keys){{SORT_COMM, SORT_DSO, SORT_SYMBOL}, 3};
    return ranking;
}

static void name_place(struct report_view *self, const struct frame *frame,
                       struct code_location *place)
{
    bool in_kernel = frame->flags & FRAME_KERNEL;
    struct text *cell = &self->cell;

    add_dso(cell, frame, false);
    place->dso = take_cell(self);
    if (frame->symbol[0])
        escape_plain(cell, frame->symbol, strlen(frame->symbol));
    else
        text_add_hex(cell, frame->address);
    if (frame->flags & FRAME_INLINED)
        text_add(cell, " (inlined)");
    place->name = take_cell(self);
    text_add(cell, in_kernel ? "[k] " : "[.] ");
    if (frame->symbol[0])
        text_add(cell, place->name);
    else
        text_printf(cell, "0x%016" PRIx64,
                    in_kernel || !frame->dso[0] ? frame->address : frame->file_offset);
    place->symbol = take_cell(self);
    if (frame->file[0]) {
        escape_plain(cell, basename(frame->file), strlen(basename(frame->file)));
        text_printf(cell, ":%u", frame->line);
    } else {
        text_add(cell, place->name);
        if (frame->symbol[0])
            text_printf(cell, "+%" PRIu64, frame->symbol_offset);
    }
    place->source_line = take_cell(self);
}

static void add_place(struct report_view *self, const struct frame *frame)
{
    uint64_t numbers[] = {frame->flags, frame->address, frame->file_offset, frame->line};
    struct text *key = &self->cell;
    bool is_new;

    text_add_bytes(key, numbers, sizeof(numbers));
    text_add_bytes(key, frame->symbol, strlen(frame->symbol) + 1);
    text_add(key, frame->dso);

    struct code_location *place =
        intern(&self->places, key->data, key->length, sizeof(*place), &is_new);

    key->length = 0;
    if (is_new)
        name_place(self, frame, place);
    text_add_bytes(&self->key, place, sizeof(*place));
}

static const char *cell_of(struct report_view *self, const struct item *item, enum sort_key key)
{
    if (key == SORT_PID)
        text_printf(&self->cell, "%7u:", item->record->tid);
    if (key == SORT_PID || key == SORT_COMM)
        add_task_name(&self->cell, item);
    else if (key == SORT_CPU)
        text_printf(&self->cell, "%03d", (int)item->record->cpu);
    else
        trace_text_add(&self->trace, item, &self->cell);
    return take_cell(self);
}

static void build_key(struct report_view *self, const struct item *item, struct ranking *ranking)
{
    const struct chunk *frames = item_frames(item);
    struct group_key key = {.ranking = ranking};
    struct frame frame = frame_of_ip(item->record);
    size_t position = 0;

    for (size_t i = 0; i < ranking->sort.count; i++)
        if (ranking->sort.keys[i] < SORT_DSO)
            key.cells[ranking->sort.keys[i]] = cell_of(self, item, ranking->sort.keys[i]);
    self->key.length = 0;
    text_add_bytes(&self->key, &key, sizeof(key));
    add_place(self, &frame);
    for (uint64_t left = self->options.max_frames;
         left && frames && frame_next(frames, &position, &frame); left--) {
        add_place(self, &frame);
        ranking->has_callchains = true;
    }
}

static void accept_item(struct view *view, const struct item *item)
{
    struct report_view *self = CONTAINER_OF(view, struct report_view, view);

    if (item->kind == ITEM_LOST)
        self->lost += RECORD_AS(lost, item->record)->count;
    if (item->kind != ITEM_EVENT)
        return;

    struct ranking *ranking = ranking_of(self, item->event_type);
    uint64_t weight = MAX(RECORD_AS(event, item->record)->period, 1);
    bool is_new;

    build_key(self, item, ranking);

    struct sample_group *group =
        intern(&self->groups, self->key.data, self->key.length, sizeof(*group), &is_new);

    if (is_new) {
        const struct group_key *key = interned_key(group, sizeof(*group));

        group->cells = key->cells;
        group->places = (const void *)(key + 1);
        group->place_count = (self->key.length - sizeof(*key)) / sizeof(struct code_location);
        group->next = ranking->groups;
        ranking->groups = group;
    }
    group->count++;
    group->weight += weight;
    ranking->count++;
    ranking->weight += weight;
}

static int finish(struct view *view, UNUSED const struct stream *stream, UNUSED struct error *error)
{
    struct report_view *self = CONTAINER_OF(view, struct report_view, view);

    if (self->count == 0)
        notice("there are no events to rank");
    else if (!self->options.quiet)
        text_printf(writer_text(self->writer), "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
                    self->lost);
    for (size_t i = 0; i < self->count; i++)
        ranking_print(self->order[i], &self->options, self->writer);
    return 0;
}

static void free_view(struct view *view)
{
    AUTO_FREE struct report_view *self = CONTAINER_OF(view, struct report_view, view);

    map_free(&self->rankings, free);
    free(self->order);
    interner_free(&self->texts);
    interner_free(&self->places);
    interner_free(&self->groups);
    trace_text_free(&self->trace);
    text_free(&self->cell);
    text_free(&self->key);
}

struct view *report_view_new(struct writer *writer, const struct report_options *options)
{
    struct report_view *self = xcalloc(1, sizeof(*self));

    self->view = (struct view){.accept = accept_item, .finish = finish, .free = free_view};
    self->writer = writer;
    self->options = *options;
    return &self->view;
}
