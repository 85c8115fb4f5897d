/* What a file of perf's says about its events and its machine, in its header or in records. */
#pragma once

#include "base/map.h"
#include "source/perf/translate.h"
#include "store/input.h"

struct catalog_format {
    char *name; /* with its group */
    char *text;
    struct event_format *parsed;
};

struct catalog_event {
    struct perf_origin origin; /* its `type_id` is its index plus 1 */
    char *name;                /* or NULL */
    const char *format_text;   /* or NULL */
    bool aux_is_defined;       /* for the reader */
};

struct build_id_entry {
    uint8_t size;
    uint8_t bytes[20];
};

/* Zeroed is empty. */
struct catalog {
    struct record_session session;
    struct catalog_event **events;
    size_t count, id_count;
    struct map events_by_id;
    struct map formats;   /* by the id in their text */
    struct map build_ids; /* by the hash of a path */
    struct map pmu_names; /* by type */
    uint32_t aux_decoder; /* from AUXTRACE_INFO */
    bool names_ips;       /* ask for the symbol at each tracepoint's ip too */
};

/* Reads the attributes and features of a seekable file. It skips features that were cut off. */
int catalog_read(struct catalog *catalog, struct input *input, const struct file_header *header,
                 struct error *error);

/* Takes any record of perf's own but TRACING_DATA. False if it is malformed. */
bool catalog_take_record(struct catalog *catalog, const struct perf_event_header *header,
                         bool swapped);
bool catalog_take_tracing_data(struct catalog *catalog, const struct text *bytes);

/* The names that perf gives the event and the PMU of its AUX records. The caller frees them. */
char *catalog_event_name(const struct catalog *catalog, const struct catalog_event *event);
char *catalog_pmu_name(const struct catalog *catalog, const struct catalog_event *event);

/* For the path in a mapping record; or NULL. */
const struct build_id_entry *catalog_build_id(const struct catalog *catalog, const char *path,
                                              size_t length);

void catalog_free(struct catalog *catalog);
