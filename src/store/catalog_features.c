/* The features of a file of perf's: its machine, the names of its events, and its build ids. */
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "store/byte_order.h"
#include "store/catalog_parts.h"

#define KERNEL_NAME "[kernel.kallsyms]"

enum {
    BUILD_ID_HAS_SIZE = 1 << 15,
    BUILD_ID_FIELD_SIZE = 24,
};

void catalog_set_name(struct catalog_event *event, const char *name)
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
        catalog_set_name(event, name);
    }
}

static void take_pmu_names(struct catalog *catalog, struct cursor *cursor)
{
    for (uint32_t left = take_u32(cursor); left && !cursor->failed; left--) {
        uint32_t type = take_u32(cursor);

        free(map_put(&catalog->pmu_names, type, xstrndup(take_counted_string(cursor), 256)));
    }
}

void catalog_take_build_id(struct catalog *catalog, const struct perf_event_header *header,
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

        catalog_take_build_id(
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

void catalog_take_feature(struct catalog *catalog, uint64_t feature, struct cursor *cursor)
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
        catalog_connect_events(catalog);
    } else if (feature == FEATURE_EVENT_NAMES) {
        take_event_names(catalog, cursor);
    } else if (feature == FEATURE_PMU_NAMES) {
        take_pmu_names(catalog, cursor);
    } else if (feature == FEATURE_CLOCK && take_bytes(cursor, 2 * sizeof(uint32_t))) {
        uint64_t wall = take_u64(cursor);

        session->wall_offset = (int64_t)(wall - take_u64(cursor));
    }
}
