#include "store/catalog.h"

#include <inttypes.h>
#include <stdlib.h>

#include "abi/table.h"
#include "base/alloc.h"
#include "proc/pmu.h"
#include "store/byte_order.h"
#include "store/catalog_parts.h"
#include "store/tracing_data.h"

enum {
    MAX_EVENTS = 65536,
    MAX_IDS = 1 << 22,
};

/* Features, formats and attributes come in any order. */
static void connect_event(const struct catalog *catalog, struct catalog_event *event)
{
    const struct catalog_format *format = map_get(&catalog->formats, event->origin.attr.config);

    event->origin.abi = abi_of_machine(catalog->session.machine);
    event->origin.names_ip = catalog->names_ips;
    if (format && event->origin.kind == EVENT_TRACEPOINT) {
        event->origin.format = format->parsed;
        event->format_text = format->text;
    }
}

void catalog_connect_events(const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++)
        connect_event(catalog, catalog->events[i]);
}

static bool add_event(struct catalog *catalog, const char *attributes, size_t size,
                      struct cursor *ids)
{
    if (size < PERF_ATTR_SIZE_VER0 || catalog->count == MAX_EVENTS ||
        (catalog->id_count += ids->left / sizeof(uint64_t)) > MAX_IDS)
        return false;

    struct catalog_event *event = xcalloc(1, sizeof(*event));

    *ARRAY_PUSH(catalog->events, catalog->count) = event;
    memcpy(&event->origin.attr, attributes, MIN(size, sizeof(event->origin.attr)));
    if (ids->swapped)
        swap_attributes(&event->origin.attr);
    event->origin.type_id = (uint32_t)catalog->count;
    event->origin.kind = perf_event_kind(&event->origin.attr);
    while (ids->left >= sizeof(uint64_t))
        map_put(&catalog->events_by_id, take_u64(ids), event);
    connect_event(catalog, event);
    return true;
}

static void take_format(void *context, const struct named_format *named)
{
    struct catalog *catalog = context;
    struct event_format *parsed = event_format_parse(named->text, named->length);

    if (parsed && !map_get(&catalog->formats, parsed->id)) {
        struct catalog_format format = {xasprintf("%.256s:%s", named->group, parsed->name),
                                        xstrndup(named->text, named->length), parsed};

        map_put(&catalog->formats, parsed->id, xmemdup(&format, sizeof(format)));
    } else if (parsed) {
        event_format_free(parsed);
    }
}

bool catalog_take_tracing_data(struct catalog *catalog, const struct text *bytes)
{
    bool is_whole = tracing_data_read(bytes->data, bytes->length, take_format, catalog);

    catalog_connect_events(catalog);
    return is_whole;
}

bool catalog_take_record(struct catalog *catalog, const struct perf_event_header *header,
                         bool swapped)
{
    struct cursor cursor = {(const char *)(header + 1), header->size - sizeof(*header), swapped, 0};

    if (header->type == FILE_RECORD_ATTRIBUTES) {
        struct cursor sizes = cursor;
        uint32_t size = take_bytes(&sizes, sizeof(uint32_t)) ? take_u32(&sizes) : 0;
        const char *attributes = take_bytes(&cursor, size ? size : PERF_ATTR_SIZE_VER0);

        return attributes &&
               add_event(catalog, attributes, (size_t)(cursor.next - attributes), &cursor);
    }
    if (header->type == FILE_RECORD_FEATURE) {
        catalog_take_feature(catalog, take_u64(&cursor), &cursor);
    } else if (header->type == FILE_RECORD_BUILD_ID) {
        catalog_take_build_id(catalog, header, &cursor);
    } else if (header->type == FILE_RECORD_AUXTRACE_INFO) {
        catalog->aux_decoder = take_u32(&cursor);
    } else if (header->type == FILE_RECORD_EVENT_UPDATE && take_u64(&cursor) == EVENT_UPDATE_NAME) {
        struct catalog_event *event = map_get(&catalog->events_by_id, take_u64(&cursor));

        catalog_set_name(event, take_terminated_string(&cursor));
    }
    return true;
}

static int read_events(struct catalog *catalog, struct input *input,
                       const struct file_header *header, struct error *error)
{
    SCOPED(text_free) struct text table = {0};
    SCOPED(text_free) struct text ids = {0};
    uint64_t size = header->attribute_size;
    uint64_t place = offsetof(struct file_header, attributes);
    bool valid = size > sizeof(struct file_section) && header->attributes.size >= size &&
                 input_read_section(input, header->attributes, &table);
    struct cursor cursor = {table.data, table.length, input->swapped, false};

    while (valid && cursor.left >= size) {
        place = header->attributes.offset + table.length - cursor.left;

        const char *attributes = take_bytes(&cursor, size - sizeof(struct file_section));
        struct file_section section = {.offset = take_u64(&cursor)};

        section.size = take_u64(&cursor);
        valid = section.size <= MAX_IDS * sizeof(uint64_t) &&
                input_read_section(input, section, &ids) &&
                add_event(catalog, attributes, size - sizeof(section),
                          &(struct cursor){ids.data, ids.length, input->swapped, false});
    }
    return valid ? 0 : input_damaged(input, place, "its events are not described", error);
}

int catalog_read(struct catalog *catalog, struct input *input, const struct file_header *header,
                 struct error *error)
{
    struct file_section entry = {header->data.offset + header->data.size, sizeof(entry)};
    SCOPED(text_free) struct text bytes = {0};
    int result = read_events(catalog, input, header, error);

    for (unsigned feature = 0; feature <= FEATURE_CLOCK && result == 0; feature++) {
        if (!(header->features[0] >> feature & 1) || input->unbounded)
            continue;

        bool is_there = input_read_section(input, entry, &bytes);
        struct cursor cursor = {bytes.data, bytes.length, input->swapped, false};
        struct file_section section = {.offset = take_u64(&cursor)};

        section.size = take_u64(&cursor);
        entry.offset += entry.size;
        if (!is_there || !input_read_section(input, section, &bytes))
            input->is_cut = true;
        else if (feature == FEATURE_TRACING_DATA && !catalog_take_tracing_data(catalog, &bytes))
            result =
                input_damaged(input, section.offset, "its tracepoint formats are malformed", error);
        else
            catalog_take_feature(catalog, feature,
                                 &(struct cursor){bytes.data, bytes.length, input->swapped, false});
    }
    return result;
}

char *catalog_event_name(const struct catalog *catalog, const struct catalog_event *event)
{
    const struct perf_event_attr *attributes = &event->origin.attr;
    const struct catalog_format *format = map_get(&catalog->formats, attributes->config);

    if (event->name)
        return xstrdup(event->name);
    if (attributes->type == PERF_TYPE_TRACEPOINT)
        return format ? xstrdup(format->name)
                      : xasprintf("tracepoint:%" PRIu64, (uint64_t)attributes->config);
    /* perf calls hardware events by their short names. */
    for (const struct named_event *named = named_events; named->name; named++)
        if (named->type == attributes->type && named->config == attributes->config)
            return xstrdup(named->type == PERF_TYPE_HARDWARE && named->alias ? named->alias
                                                                             : named->name);
    return xasprintf("pmu%u/config=%#" PRIx64 "/", attributes->type, (uint64_t)attributes->config);
}

char *catalog_pmu_name(const struct catalog *catalog, const struct catalog_event *event)
{
    static const char *const decoders[] = {NULL, "intel_pt", "intel_bts", "cs_etm", "arm_spe"};
    const char *known = map_get(&catalog->pmu_names, event->origin.attr.type);

    if (!known && catalog->aux_decoder < ARRAY_SIZE(decoders))
        known = decoders[catalog->aux_decoder];

    char *name = known ? xstrdup(known) : catalog_event_name(catalog, event);

    name[strcspn(name, "/")] = '\0';
    return name;
}

static void free_format(void *memory)
{
    AUTO_FREE struct catalog_format *format = memory;

    free(format->name);
    free(format->text);
    event_format_free(format->parsed);
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        free(catalog->events[i]->name);
        free(catalog->events[i]);
    }
    free(catalog->events);
    map_free(&catalog->events_by_id, NULL);
    map_free(&catalog->formats, free_format);
    map_free(&catalog->build_ids, free);
    map_free(&catalog->pmu_names, free);
}
