/* --from and --to. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum time_form {
    TIME_UNSET,
    TIME_AS_SHOWN, /* nanoseconds, as the time column counts them */
    TIME_OF_DAY,   /* nanoseconds on a local clock's face */
    TIME_DATED,    /* nanoseconds since 1970 */
};

struct time_bound {
    enum time_form form;
    uint64_t value;
};

/* Zeroed is all time. */
struct time_range {
    struct time_bound from, to;
    bool is_absolute; /* lines show the clock's own time */
    uint64_t start;   /* of the recording, if that is not its origin: it picks the day */
};

static inline bool time_range_is_set(const struct time_range *range)
{
    return range->from.form || range->to.form;
}

/* "1204.5", "1.2s", "12:00:05.25", "2026-12-26 12:00", "2026-12-26T12:00:05Z". */
bool time_bound_parse(struct time_bound *bound, const char *text);

/* In the time of records. Both ends belong to it. */
struct time_span {
    uint64_t first, last;
};

/* On failure the span is empty. */
int time_range_resolve(const struct time_range *range, uint64_t origin, int64_t wall_offset,
                       struct time_span *span, struct error *error);
