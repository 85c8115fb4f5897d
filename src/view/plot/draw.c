/* A plot as text and as JSON. */
#include <inttypes.h>

#include "base/alloc.h"
#include "format/json.h"
#include "grid.h"
#include "view/histogram.h"

enum {
    COUNT_WIDTH = 9,
    BAR_WIDTH = 14,
    NARROWEST = 24,
};

static void add_number(struct text *text, const struct plot_grid *grid, int64_t value)
{
    if (grid->is_duration)
        format_duration(text, (double)value);
    else
        text_add_signed(text, value);
}

static double mean_of(const struct plot_column *column)
{
    return column->sum / (double)column->count;
}

static void add_totals(struct text *text, const struct plot_grid *grid)
{
    text_add(text, " min ");
    add_number(text, grid, grid->all.least);
    text_add(text, ", mean ");
    if (grid->is_duration)
        format_duration(text, mean_of(&grid->all));
    else
        text_printf(text, "%.2f", mean_of(&grid->all));
    text_add(text, ", max ");
    add_number(text, grid, grid->all.most);
    text_add(text, "\n\n");
}

static size_t used_columns(const struct plot_grid *grid)
{
    return ((grid->last - grid->start) >> grid->time_bits) + 1;
}

static struct plot_column *fit_columns(const struct plot_grid *grid, size_t width, bool only_recent)
{
    struct plot_column *shown = xcalloc(width, sizeof(*shown));

    for (size_t i = 0; only_recent && i < width; i++)
        shown[width - 1 - i] = grid->recent[(grid->latest_step - i) % RECENT_COLUMNS];
    for (size_t i = 0; !only_recent && i < used_columns(grid); i++)
        plot_column_merge(&shown[i * width / used_columns(grid)], &grid->columns[i]);
    return shown;
}

/* As on a phosphor screen, a place that the values seldom reach is fainter. */
static char spot(uint64_t count, uint64_t in_column)
{
    return (char)(!count ? ' ' : count * 4 >= in_column ? '*' : '.');
}

static void add_axis(struct text *text, size_t indent, size_t width, const char *left,
                     const char *right)
{
    text_add_repeated(text, ' ', indent + 1);
    text_add_char(text, '+');
    text_add_repeated(text, '-', width);
    text_printf(text, "+\n%*s%s%*s\n", (int)indent + 1, "", left,
                (int)MAX(width + 2, strlen(left) + strlen(right) + 1) - (int)strlen(left), right);
}

void plot_draw(struct text *text, const struct plot_grid *grid, size_t width, bool only_recent,
               uint64_t origin)
{
    SCOPED(text_free) struct text label = {0}, last = {0};
    unsigned rows = plot_rows(grid);
    uint64_t tallest = 1;
    size_t indent = 0;

    for (unsigned row = 0; row < rows; row++, label.length = 0) {
        add_number(&label, grid, plot_row_start(grid, row));
        indent = MAX(indent, label.length + 1);
        tallest = MAX(tallest, plot_row_count(grid, &grid->all, row));
    }
    width -= MIN(width, indent + COUNT_WIDTH + BAR_WIDTH + 6);
    width = MIN(MAX(width, NARROWEST), RECENT_COLUMNS);

    AUTO_FREE struct plot_column *shown = fit_columns(grid, width, only_recent);

    add_totals(text, grid);
    for (unsigned row = rows; row-- > 0; label.length = 0) {
        uint64_t count = plot_row_count(grid, &grid->all, row);

        add_number(&label, grid, plot_row_start(grid, row));
        text_printf(text, "%*s |", (int)indent, text_string(&label));
        for (size_t i = 0; i < width; i++)
            text_add_char(text, spot(plot_row_count(grid, &shown[i], row), shown[i].count));
        text_printf(text, "|%*" PRIu64 "%s", COUNT_WIDTH, count, count ? " " : "");
        text_add_repeated(text, '#', (count * BAR_WIDTH + tallest - 1) / tallest);
        text_add_char(text, '\n');
    }
    if (only_recent) {
        text_printf(&label, "-%.1f s", (double)(width * RECENT_STEP) / NS_PER_SECOND);
        text_add(&last, "now");
    } else {
        text_printf(&label, "%.3f ms",
                    (double)(grid->start - MIN(origin, grid->start)) / NS_PER_MS);
        text_printf(&last, "%.3f ms", (double)(grid->last - MIN(origin, grid->last)) / NS_PER_MS);
    }
    add_axis(text, indent, width, text_string(&label), text_string(&last));
}

static void add_column_json(struct text *text, const struct plot_column *column)
{
    json_add_key(text, "count");
    json_add_unsigned(text, column->count);
    if (!column->count)
        return;
    json_add_key(text, "min");
    json_add_signed(text, column->least);
    text_printf(text, ",\"mean\":%.15g", mean_of(column));
    json_add_key(text, "max");
    json_add_signed(text, column->most);
}

void plot_add_json(struct text *text, const struct plot_grid *grid, uint64_t origin)
{
    add_column_json(text, &grid->all);
    text_add(text, ",\"histogram\":[");
    for (unsigned row = 0; row < plot_rows(grid); row++) {
        int64_t end = plot_row_start(grid, row + 1);

        text_add(text, row ? ",{\"from\":" : "{\"from\":");
        json_add_signed(text, plot_row_start(grid, row));
        json_add_key(text, "to");
        json_add_signed(text, end > plot_row_start(grid, row) ? end : INT64_MAX);
        json_add_key(text, "count");
        json_add_unsigned(text, plot_row_count(grid, &grid->all, row));
        text_add_char(text, '}');
    }
    text_add(text, "],\"points\":[");
    for (uint64_t i = 0; i < PLOT_COLUMNS; i++) {
        if (!grid->columns[i].count)
            continue;
        text_printf(text, "%s{\"ts\":%" PRId64, i ? "," : "",
                    (int64_t)(grid->start + (i << grid->time_bits) - origin));
        add_column_json(text, &grid->columns[i]);
        text_add_char(text, '}');
    }
    text_add_char(text, ']');
}
