/* --top: the busiest processes and syscalls. */
#pragma once

#include "base/map.h"
#include "base/writer.h"
#include "model/view.h"

enum top_period {
    TOP_RUNNING, /* the second that is being counted */
    TOP_LATEST,  /* the one before it */
    TOP_WHOLE,
    TOP_PERIODS,
};

enum top_order {
    TOP_BY_RATE,
    TOP_BY_ERRORS,
    TOP_BY_TIME,
    TOP_BY_NAME,
};

struct top_counts {
    uint64_t calls, errors, time;
};

/* Zeroed is empty. */
struct top_tables {
    struct map processes, syscalls;
    struct top_counts all[TOP_PERIODS];
    uint64_t lengths[TOP_PERIODS]; /* in nanoseconds */
    uint64_t lost;
};

struct top_layout {
    enum top_period period;
    enum top_order order;
    size_t lines; /* that both tables may take */
};

void top_tables_add(struct top_tables *tables, const struct item *item);
/* Ends the running period, after `length` nanoseconds. */
void top_tables_turn(struct top_tables *tables, uint64_t length);
/* Lines that are safe for a terminal. A line that starts with a letter is a heading. */
void top_tables_print(const struct top_tables *tables, struct top_layout layout, struct text *text);
void top_tables_free(struct top_tables *tables);
