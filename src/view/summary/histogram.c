#include "view/histogram.h"

#include <inttypes.h>

#include "format/json.h"
#include "record/latency.h"

enum {
    BAR_WIDTH = 40,
    BOUND_WIDTH = 8,
};

struct histogram histogram_of(const struct durations *durations)
{
    struct histogram histogram = {0};

    for (uint32_t i = 0; i < durations->bucket_count; i++) {
        unsigned bin = highest_bit(latency_bucket_start(durations->first_bucket + i));

        if (i == 0)
            histogram.first = bin;
        histogram.end = bin + 1;
        histogram.bins[bin] += durations->buckets[i];
        histogram.tallest = MAX(histogram.tallest, histogram.bins[bin]);
    }
    return histogram;
}

void format_duration(struct text *text, double nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double amount = nanoseconds;
    size_t unit = 0;

    for (; amount >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
        amount /= 1000;

    int decimals = unit == 0 || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;

    text_printf(text, "%.*f %s", decimals, amount, units[unit]);
}

static uint64_t bin_start(unsigned bin)
{
    return bin == 0 ? 0 : bin < 64 ? UINT64_C(1) << bin : UINT64_MAX;
}

static void add_bound(struct text *text, unsigned bin)
{
    SCOPED(text_free) struct text bound = {0};

    format_duration(&bound, (double)bin_start(bin));
    text_printf(text, "%*s", BOUND_WIDTH, text_string(&bound));
}

void histogram_add_text(struct text *text, const struct histogram *histogram)
{
    for (unsigned bin = histogram->first; bin < histogram->end; bin++) {
        uint64_t count = histogram->bins[bin];
        size_t width =
            count ? (size_t)((double)count / (double)histogram->tallest * (double)BAR_WIDTH) : 0;

        width = MAX(width, count > 0);
        text_add(text, "    ");
        add_bound(text, bin);
        text_add(text, " ..");
        add_bound(text, bin + 1);
        text_printf(text, " %10" PRIu64 " |", count);
        text_add_repeated(text, '#', width);
        text_add_repeated(text, ' ', BAR_WIDTH - width);
        text_add(text, "|\n");
    }
}

void histogram_add_json(struct text *text, const struct histogram *histogram)
{
    text_add_char(text, '[');
    for (unsigned bin = histogram->first; bin < histogram->end; bin++) {
        text_add(text, bin == histogram->first ? "{\"from\":" : ",{\"from\":");
        json_add_unsigned(text, bin_start(bin));
        json_add_key(text, "to");
        json_add_unsigned(text, bin_start(bin + 1));
        json_add_key(text, "count");
        json_add_unsigned(text, histogram->bins[bin]);
        text_add_char(text, '}');
    }
    text_add_char(text, ']');
}
