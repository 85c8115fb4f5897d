/* What the two files of a catalog ask of each other. */
#pragma once

#include "store/catalog.h"
#include "store/cursor.h"

/* catalog.c: gives each event what is known so far of its format and its machine. */
void catalog_connect_events(const struct catalog *catalog);

/* catalog_features.c. A pipe has the same things as records. `event` may be NULL. */
void catalog_take_feature(struct catalog *catalog, uint64_t feature, struct cursor *cursor);
void catalog_take_build_id(struct catalog *catalog, const struct perf_event_header *header,
                           struct cursor *cursor);
void catalog_set_name(struct catalog_event *event, const char *name);
