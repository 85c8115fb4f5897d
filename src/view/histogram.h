/* Durations by powers of two. */
#pragma once

#include "base/text.h"
#include "view/totals.h"

/* Bin N holds the durations from 2^N nanoseconds, or from 0 in bin 0, to below 2^(N + 1). */
struct histogram {
    uint64_t bins[64];
    unsigned first, end; /* of those in use */
    uint64_t tallest;
};

struct histogram histogram_of(const struct durations *durations);

/* A line with a bar for each bin. */
void histogram_add_text(struct text *text, const struct histogram *histogram);
void histogram_add_json(struct text *text, const struct histogram *histogram);

/* Three significant digits and a unit: "512 ns", "1.05 ms". */
void format_duration(struct text *text, double nanoseconds);
