#include "grid.h"

#include "record/latency.h"

static int64_t level_of(const struct plot_grid *grid, int64_t value)
{
    return (grid->is_duration ? latency_bucket((uint64_t)value) : value) >> grid->row_bits;
}

static void merge_pairs_of_rows(struct plot_column *column, int64_t lowest)
{
    uint64_t rows[PLOT_ROWS] = {0};

    for (uint64_t level = (uint64_t)lowest, i = 0; i < PLOT_ROWS; i++, level++)
        rows[level / 2 % PLOT_ROWS] += column->rows[level % PLOT_ROWS];
    memcpy(column->rows, rows, sizeof(rows));
}

static void make_room_for_value(struct plot_grid *grid, int64_t value)
{
    int64_t least = MIN(grid->all.least, value), most = MAX(grid->all.most, value);

    for (; (uint64_t)level_of(grid, most) - (uint64_t)level_of(grid, least) >= PLOT_ROWS;
         grid->row_bits++) {
        int64_t lowest = level_of(grid, grid->all.least);

        merge_pairs_of_rows(&grid->all, lowest);
        for (size_t i = 0; i < PLOT_COLUMNS; i++)
            merge_pairs_of_rows(&grid->columns[i], lowest);
        for (size_t i = 0; i < RECENT_COLUMNS; i++)
            merge_pairs_of_rows(&grid->recent[i], lowest);
    }
}

static void make_room_for_time(struct plot_grid *grid, uint64_t time)
{
    for (; (time - grid->start) >> grid->time_bits >= PLOT_COLUMNS; grid->time_bits++) {
        for (size_t i = 1; i < PLOT_COLUMNS; i++) {
            plot_column_merge(&grid->columns[i / 2], &grid->columns[i]);
            grid->columns[i] = (struct plot_column){0};
        }
    }
}

static void count_in(struct plot_column *column, int64_t value, size_t row)
{
    column->least = column->count ? MIN(column->least, value) : value;
    column->most = column->count ? MAX(column->most, value) : value;
    column->sum += (double)value;
    column->count++;
    column->rows[row]++;
}

void plot_add(struct plot_grid *grid, uint64_t time, int64_t value)
{
    if (grid->all.count)
        make_room_for_value(grid, value);
    else
        grid->start = time;
    grid->last = time;
    make_room_for_time(grid, time);
    plot_advance(grid, time);

    size_t row = (uint64_t)level_of(grid, value) % PLOT_ROWS;

    count_in(&grid->all, value, row);
    count_in(&grid->columns[(time - grid->start) >> grid->time_bits], value, row);
    count_in(&grid->recent[grid->latest_step % RECENT_COLUMNS], value, row);
}

void plot_advance(struct plot_grid *grid, uint64_t now)
{
    uint64_t step = now / RECENT_STEP;

    for (uint64_t i = 1; i <= RECENT_COLUMNS && grid->latest_step + i <= step; i++)
        grid->recent[(grid->latest_step + i) % RECENT_COLUMNS] = (struct plot_column){0};
    grid->latest_step = MAX(grid->latest_step, step);
}

void plot_column_merge(struct plot_column *into, const struct plot_column *other)
{
    if (!other->count)
        return;
    into->least = into->count ? MIN(into->least, other->least) : other->least;
    into->most = into->count ? MAX(into->most, other->most) : other->most;
    into->sum += other->sum;
    into->count += other->count;
    for (size_t i = 0; i < PLOT_ROWS; i++)
        into->rows[i] += other->rows[i];
}

unsigned plot_rows(const struct plot_grid *grid)
{
    return grid->all.count
               ? (unsigned)(level_of(grid, grid->all.most) - level_of(grid, grid->all.least)) + 1
               : 0;
}

int64_t plot_row_start(const struct plot_grid *grid, unsigned row)
{
    uint64_t level = (uint64_t)level_of(grid, grid->all.least) + row;

    level <<= grid->row_bits;
    return (int64_t)(grid->is_duration ? latency_bucket_start((uint32_t)level) : level);
}

uint64_t plot_row_count(const struct plot_grid *grid, const struct plot_column *column,
                        unsigned row)
{
    return column->rows[((uint64_t)level_of(grid, grid->all.least) + row) % PLOT_ROWS];
}
