/* Describes the events and the machine to perf: after the data in a file, before it in a pipe. */
#include "store/perf_view.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/version.h"
#include "record/chunks.h"
#include "store/tracing_data.h"
#include "tracefs/field_names.h"

enum {
    ATTRIBUTE_SIZE = 128, /* the most that perf 6.1 knows */
    STRING_ALIGNMENT = 64,
    LONGEST_NAME = 1024,
};

#define COMMON_FIELDS                                                               \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
     PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

static struct view_event *add_event(struct perf_view *view, char *name)
{
    struct view_event *event = xcalloc(1, sizeof(*event));

    *ARRAY_PUSH(view->events, view->event_count) = event;
    event->id = view->event_count;
    event->name = name;
    event->attributes.type = PERF_TYPE_SOFTWARE;
    event->attributes.config = PERF_COUNT_SW_DUMMY;
    event->attributes.sample_type = COMMON_FIELDS;
    return event;
}

static uint64_t fields_for(enum event_kind kind, const struct perf_event_attr *live)
{
    uint64_t fields = COMMON_FIELDS;

    if (live->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER))
        fields |= PERF_SAMPLE_CALLCHAIN;
    if (kind == EVENT_TRACEPOINT)
        fields |= PERF_SAMPLE_RAW;
    if (kind == EVENT_MAJOR_FAULT || kind == EVENT_MINOR_FAULT)
        fields |= PERF_SAMPLE_ADDR;
    return fields;
}

void perf_view_define(struct perf_view *view, const struct record *type)
{
    const struct record_event_type *definition = RECORD_AS(event_type, type);
    const struct chunk *live = record_find_chunk(type, CHUNK_ATTRIBUTES);

    if (!live || map_get(&view->events_by_type, definition->id))
        return;

    char *name = record_copy_text(type, CHUNK_NAME);
    struct view_event *event = add_event(
        view, xasprintf("%.*s%s", LONGEST_NAME, name, definition->kind == EVENT_AUX ? "//" : ""));
    struct perf_event_attr *attributes = &event->attributes;

    free(name);
    map_put(&view->events_by_type, definition->id, event);
    memcpy(attributes, chunk_data(live), MIN(live->length, sizeof(*attributes)));
    attributes->sample_type = fields_for(definition->kind, attributes);
    attributes->read_format = attributes->sample_regs_user = attributes->sample_stack_user = 0;
    attributes->sample_regs_intr = 0;
    attributes->exclude_callchain_user = 0;
    if (definition->kind == EVENT_TRACEPOINT) {
        event->format = record_copy_text(type, CHUNK_FORMAT);

        char *enums = strstr(event->format, FIELD_NAMES_MARK);

        if (enums)
            enums[1] = '\0';
    }
    if (definition->kind == EVENT_AUX && !view->aux_event) {
        attributes->context_switch = 1; /* In the file, the switch records have this event's id. */
        view->aux_event = event;
        view->clock_offset = live->address;
    }
}

static void put_attributes(const struct perf_view *view, const struct view_event *event,
                           struct text *out)
{
    struct perf_event_attr attributes = event->attributes;

    attributes.size = ATTRIBUTE_SIZE;
    attributes.sample_id_all = 1;
    attributes.use_clockid = !view->aux_event;
    attributes.clockid = view->aux_event ? 0 : CLOCK_MONOTONIC;
    text_add_bytes(out, &attributes, ATTRIBUTE_SIZE);
}

static void put_string(struct text *out, const char *string)
{
    size_t length = strlen(string);
    size_t padded = (length / STRING_ALIGNMENT + 1) * STRING_ALIGNMENT;

    put_u32(out, (uint32_t)padded);
    text_add(out, string);
    text_add_repeated(out, 0, padded - length);
}

static void put_formats(const struct perf_view *view, size_t first, struct text *out)
{
    AUTO_FREE struct named_format *formats = NULL;
    size_t count = 0;

    for (size_t i = first; i < view->event_count; i++) {
        const struct view_event *event = view->events[i];

        if (event->format)
            *ARRAY_PUSH(formats, count) = (struct named_format){
                event->name, strcspn(event->name, ":"), event->format, strlen(event->format)};
    }
    if (count)
        tracing_data_put(out, formats, count);
}

static void put_event_names(const struct perf_view *view, struct text *out)
{
    put_u32(out, (uint32_t)view->event_count);
    put_u32(out, ATTRIBUTE_SIZE);
    for (size_t i = 0; i < view->event_count; i++) {
        put_attributes(view, view->events[i], out);
        put_u32(out, 1);
        put_string(out, view->events[i]->name);
        put_u64(out, view->events[i]->id);
    }
}

static void put_command_line(char *const *words, struct text *out)
{
    uint32_t count = 0;

    while (words[count])
        count++;
    put_u32(out, count);
    for (uint32_t i = 0; i < count; i++)
        put_string(out, words[i]);
}

static void put_pmu_name(const struct view_event *event, struct text *out)
{
    AUTO_FREE char *pmu = xstrndup(event->name, strcspn(event->name, "/"));

    put_u32(out, 1);
    put_u32(out, event->attributes.type);
    put_string(out, pmu);
}

/* Appends nothing for a feature that the recording lacks. */
static void put_feature(const struct perf_view *view, enum feature feature, struct text *out)
{
    const struct record_session *session = &view->session;

    if (feature == FEATURE_TRACING_DATA && !view->is_pipe) {
        put_formats(view, 0, out);
    } else if (feature == FEATURE_HOST) {
        put_string(out, session->host);
    } else if (feature == FEATURE_KERNEL) {
        put_string(out, session->kernel);
    } else if (feature == FEATURE_VERSION) {
        put_string(out, "weft " WEFT_VERSION);
    } else if (feature == FEATURE_MACHINE) {
        put_string(out, session->machine);
    } else if (feature == FEATURE_CPU_COUNT) {
        put_u32(out, (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
        put_u32(out, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
    } else if (feature == FEATURE_COMMAND_LINE && view->options->command_line) {
        put_command_line(view->options->command_line, out);
    } else if (feature == FEATURE_EVENT_NAMES && !view->is_pipe) {
        put_event_names(view, out);
    } else if (feature == FEATURE_PMU_NAMES && view->aux_event) {
        put_pmu_name(view->aux_event, out);
    } else if (feature == FEATURE_AUXTRACE_INDEX && view->aux_event && !view->is_pipe) {
        put_u64(out, view->aux_index.length / sizeof(struct file_section));
        text_add_bytes(out, view->aux_index.data, view->aux_index.length);
    } else if (feature == FEATURE_CLOCK && !view->aux_event) {
        put_u32(out, 1); /* the version of this layout */
        put_u32(out, CLOCK_MONOTONIC);
        put_u64(out, session->header.time + (uint64_t)session->wall_offset);
        put_u64(out, session->header.time);
    }
}

static void announce_features(const struct perf_view *view, struct text *out)
{
    for (enum feature feature = 0; feature <= FEATURE_CLOCK; feature++) {
        size_t start = file_record_begin(out, FILE_RECORD_FEATURE, 0);

        put_u64(out, feature);

        size_t empty = out->length;

        put_feature(view, feature, out);
        if (out->length == empty || out->length - start > LARGEST_PERF_RECORD)
            out->length = start;
        else
            file_record_end(out, start);
    }
}

static void announce_event(const struct perf_view *view, const struct view_event *event,
                           struct text *out)
{
    size_t start = file_record_begin(out, FILE_RECORD_ATTRIBUTES, 0);

    put_attributes(view, event, out);
    put_u64(out, event->id);
    file_record_end(out, start);
    start = file_record_begin(out, FILE_RECORD_EVENT_UPDATE, 0);
    put_u64(out, EVENT_UPDATE_NAME);
    put_u64(out, event->id);
    text_add_bytes(out, event->name, strlen(event->name) + 1);
    file_record_end(out, start);
}

/* perf reads no record before it has an event. */
static void ensure_an_event(struct perf_view *view)
{
    if (view->event_count == 0)
        add_event(view, xstrdup("dummy"));
}

void perf_view_announce(struct perf_view *view, struct text *out)
{
    SCOPED(text_free) struct text formats = {0};

    ensure_an_event(view);
    if (view->announced == view->event_count)
        return;
    for (size_t i = view->announced; i < view->event_count; i++)
        announce_event(view, view->events[i], out);
    if (view->announced == 0)
        announce_features(view, out);
    put_formats(view, view->announced, &formats);
    if (formats.length) {
        size_t start = file_record_begin(out, FILE_RECORD_TRACING_DATA, 0);

        put_padding(&formats, 0);
        put_u32(out, (uint32_t)formats.length);
        file_record_end(out, start);
        text_add_bytes(out, formats.data, formats.length);
    }
    text_add_bytes(out, view->early.data, view->early.length);
    view->early.length = 0;
    view->announced = view->event_count;
}

static void put_features(const struct perf_view *view, struct text *out, struct file_header *header)
{
    struct file_section sections[FEATURE_CLOCK + 1];
    SCOPED(text_free) struct text bodies = {0};
    size_t count = 0;

    for (enum feature feature = 0; feature <= FEATURE_CLOCK; feature++) {
        size_t start = bodies.length;

        put_feature(view, feature, &bodies);
        if (bodies.length == start)
            continue;
        header->features[0] |= UINT64_C(1) << feature;
        sections[count++] = (struct file_section){start, bodies.length - start};
        put_padding(&bodies, 0);
    }
    for (size_t i = 0; i < count; i++)
        sections[i].offset += header->data.offset + header->data.size + count * sizeof(*sections);
    text_add_bytes(out, sections, count * sizeof(*sections));
    text_add_bytes(out, bodies.data, bodies.length);
}

void perf_view_put_trailer(struct perf_view *view, struct text *out, struct file_header *header)
{
    uint64_t file_offset = header->data.offset + header->data.size - out->length;

    ensure_an_event(view);
    put_features(view, out, header);

    uint64_t ids = file_offset + out->length;

    for (size_t i = 0; i < view->event_count; i++)
        put_u64(out, view->events[i]->id);
    header->attribute_size = ATTRIBUTE_SIZE + sizeof(struct file_section);
    header->attributes.offset = file_offset + out->length;
    header->attributes.size = view->event_count * header->attribute_size;
    for (size_t i = 0; i < view->event_count; i++) {
        put_attributes(view, view->events[i], out);
        put_u64(out, ids + i * sizeof(uint64_t));
        put_u64(out, sizeof(uint64_t));
    }
}
