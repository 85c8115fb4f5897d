#include "perfdata/catalog.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "perfdata/byte_order.h"
#include "perfdata/cursor.h"
#include "perfdata/tracing_data.h"
#include "syscalls/table.h"

#define KERNEL_NAME "[kernel.kallsyms]"

enum {
    MOST_EVENTS = 65536,
    MOST_IDS = 1 << 22,
    BUILD_ID_HAS_SIZE = 1 << 15,
    BUILD_ID_FIELD_SIZE = 24,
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

static void connect_events(const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++)
        connect_event(catalog, catalog->events[i]);
}

static bool add_event(struct catalog *catalog, const char *attributes, size_t size,
                      struct cursor *ids)
{
    if (size < PERF_ATTR_SIZE_VER0 || catalog->count == MOST_EVENTS ||
        (catalog->id_count += ids->left / sizeof(uint64_t)) > MOST_IDS)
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

    connect_events(catalog);
    return is_whole;
}

static void set_name(struct catalog_event *event, const char *name)
{
    if (event && *name) {
        free(event->name);
        event->name = xstrndup(name, 256);
    }
}

static void take_event_names(struct catalog *catalog, struct cursor *cursor)
{
    uint32_t count = take_u32(cursor);
    uint32_t attribute_size = take_u32(cursor);

    for (uint32_t i = 0; i < count && take_bytes(cursor, attribute_size); i++) {
        uint32_t id_count = take_u32(cursor);
        const char *name = take_counted_string(cursor);
        struct catalog_event *event = i < catalog->count ? catalog->events[i] : NULL;

        if (id_count) {
            event = map_get(&catalog->events_by_id, take_u64(cursor));
            take_bytes(cursor, (id_count - 1) * (uint64_t)sizeof(uint64_t));
        }
        set_name(event, name);
    }
}

static void take_pmu_names(struct catalog *catalog, struct cursor *cursor)
{
    for (uint32_t left = take_u32(cursor); left && !cursor->failed; left--) {
        uint32_t type = take_u32(cursor);

        free(map_put(&catalog->pmu_names, type, xstrndup(take_counted_string(cursor), 256)));
    }
}

static void take_build_id(struct catalog *catalog, const struct perf_event_header *header,
                          struct cursor *cursor)
{
    struct build_id_entry entry = {.size = sizeof(entry.bytes)};
    const char *fixed = take_bytes(cursor, sizeof(uint32_t) + BUILD_ID_FIELD_SIZE);
    const char *path = take_padded_string(cursor, cursor->left);

    if (!fixed || !*path)
        return;
    memcpy(entry.bytes, fixed + sizeof(uint32_t), sizeof(entry.bytes));
    if (header->misc & BUILD_ID_HAS_SIZE)
        entry.size = MIN((uint8_t)fixed[sizeof(uint32_t) + sizeof(entry.bytes)], entry.size);
    free(map_put(&catalog->build_ids, hash_bytes(path, strlen(path), 0),
                 xmemdup(&entry, sizeof(entry))));
}

static void take_build_ids(struct catalog *catalog, struct cursor *cursor)
{
    struct perf_event_header header;

    while (cursor->left >= sizeof(header) && !cursor->failed) {
        memcpy(&header, cursor->next, sizeof(header));
        if (cursor->swapped)
            swap_record_header(&header);
        if (header.size < sizeof(header) || header.size > cursor->left)
            return;

        const char *entry = take_bytes(cursor, header.size);

        take_build_id(
            catalog, &header,
            &(struct cursor){entry + sizeof(header), .left = header.size - sizeof(header)});
    }
}

const struct build_id_entry *catalog_build_id(const struct catalog *catalog, const char *path,
                                              size_t length)
{
    /* The kernel's mapping has the name of a symbol after its own. */
    if (length > strlen(KERNEL_NAME) && memcmp(path, KERNEL_NAME, strlen(KERNEL_NAME)) == 0)
        length = strlen(KERNEL_NAME);
    return map_get(&catalog->build_ids, hash_bytes(path, length, 0));
}

static void take_feature(struct catalog *catalog, uint64_t feature, struct cursor *cursor)
{
    struct record_session *session = &catalog->session;

    if (feature == FEATURE_BUILD_ID) {
        take_build_ids(catalog, cursor);
    } else if (feature == FEATURE_HOST) {
        snprintf(session->host, sizeof(session->host), "%s", take_counted_string(cursor));
    } else if (feature == FEATURE_KERNEL) {
        snprintf(session->kernel, sizeof(session->kernel), "%s", take_counted_string(cursor));
    } else if (feature == FEATURE_MACHINE) {
        snprintf(session->machine, sizeof(session->machine), "%s", take_counted_string(cursor));
        connect_events(catalog);
    } else if (feature == FEATURE_EVENT_NAMES) {
        take_event_names(catalog, cursor);
    } else if (feature == FEATURE_PMU_NAMES) {
        take_pmu_names(catalog, cursor);
    } else if (feature == FEATURE_CLOCK && take_bytes(cursor, 2 * sizeof(uint32_t))) {
        uint64_t wall = take_u64(cursor);

        session->wall_offset = (int64_t)(wall - take_u64(cursor));
    }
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
        take_feature(catalog, take_u64(&cursor), &cursor);
    } else if (header->type == FILE_RECORD_BUILD_ID) {
        take_build_id(catalog, header, &cursor);
    } else if (header->type == FILE_RECORD_AUXTRACE_INFO) {
        catalog->aux_decoder = take_u32(&cursor);
    } else if (header->type == FILE_RECORD_EVENT_UPDATE && take_u64(&cursor) == EVENT_UPDATE_NAME) {
        struct catalog_event *event = map_get(&catalog->events_by_id, take_u64(&cursor));

        set_name(event, take_terminated_string(&cursor));
    }
    return true;
}

static int read_events(struct catalog *catalog, struct input *input,
                       const struct file_header *header, struct error *error)
{
    struct text table = {0};
    struct text ids = {0};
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
        valid = section.size <= MOST_IDS * sizeof(uint64_t) &&
                input_read_section(input, section, &ids) &&
                add_event(catalog, attributes, size - sizeof(section),
                          &(struct cursor){ids.data, ids.length, input->swapped, false});
    }
    text_free(&table);
    text_free(&ids);
    return valid ? 0 : input_damaged(input, place, "its events are not described", error);
}

int catalog_read(struct catalog *catalog, struct input *input, const struct file_header *header,
                 struct error *error)
{
    struct file_section entry = {header->data.offset + header->data.size, sizeof(entry)};
    struct text bytes = {0};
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
            take_feature(catalog, feature,
                         &(struct cursor){bytes.data, bytes.length, input->swapped, false});
    }
    text_free(&bytes);
    return result;
}

char *catalog_event_name(const struct catalog *catalog, const struct catalog_event *event)
{
    static const char *const hardware[] = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
    static const char *const software[] = {
        "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
        "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"};
    const struct perf_event_attr *attributes = &event->origin.attr;
    const struct catalog_format *format = map_get(&catalog->formats, attributes->config);

    if (event->name)
        return xstrdup(event->name);
    if (attributes->type == PERF_TYPE_TRACEPOINT)
        return format ? xstrdup(format->name)
                      : xasprintf("tracepoint:%" PRIu64, (uint64_t)attributes->config);
    if (attributes->type == PERF_TYPE_HARDWARE && attributes->config < ARRAY_SIZE(hardware))
        return xstrdup(hardware[attributes->config]);
    if (attributes->type == PERF_TYPE_SOFTWARE && attributes->config < ARRAY_SIZE(software))
        return xstrdup(software[attributes->config]);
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
    struct catalog_format *format = memory;

    free(format->name);
    free(format->text);
    event_format_free(format->parsed);
    free(format);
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
