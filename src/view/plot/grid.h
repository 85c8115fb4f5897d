/* Counts values by time and by size, in fixed memory. Both scales widen as they must. */
#pragma once

#include <stdbool.h>

#include "base/text.h"

enum {
    PLOT_ROWS = 16,
    PLOT_COLUMNS = 1024,
    RECENT_COLUMNS = 256,
};

#define RECENT_STEP (50 * NS_PER_MS)

struct plot_column {
    uint64_t count;
    int64_t least, most;
    double sum;
    uint64_t rows[PLOT_ROWS]; /* a ring: see plot_row_count() */
};

/* Zeroed is empty. */
struct plot_grid {
    bool is_duration; /* its rows then grow by ratios */
    struct plot_column all;
    unsigned row_bits, time_bits; /* each row and column spans a power of two */
    uint64_t start, last;         /* the times of the first value and of the latest */
    struct plot_column columns[PLOT_COLUMNS];
    struct plot_column recent[RECENT_COLUMNS]; /* a ring, by time / RECENT_STEP */
    uint64_t latest_step;
};

/* Times must not go back. */
void plot_add(struct plot_grid *grid, uint64_t time, int64_t value);
/* Moves the recent columns on. */
void plot_advance(struct plot_grid *grid, uint64_t now);

void plot_column_merge(struct plot_column *into, const struct plot_column *other);

/* Rows count from the lowest value's. */
unsigned plot_rows(const struct plot_grid *grid);
int64_t plot_row_start(const struct plot_grid *grid, unsigned row);
uint64_t plot_row_count(const struct plot_grid *grid, const struct plot_column *column,
                        unsigned row);

/*
 * Draws the whole trace, or else its latest seconds, with the histogram beside it, in `width`
 * columns. `origin` is the time that is shown as 0.
 */
void plot_draw(struct text *text, const struct plot_grid *grid, size_t width, bool only_recent,
               uint64_t origin);
/* The keys from "count" on. */
void plot_add_json(struct text *text, const struct plot_grid *grid, uint64_t origin);
