/* The table of -c and -C. */
#include "view/strace.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "abi/trapped.h"
#include "base/alloc.h"
#include "view/totals.h"

enum {
    CELL_SIZE = 40,
};

struct strace_summary {
    struct view view;
    struct writer *writer;
    struct strace_table table;
    struct totals totals, wall_totals;
};

struct strace_row {
    const char *name;
    int32_t number;
    uint64_t figures[COLUMN_END];
};

/* The rows of one ABI. The last is their total. */
struct abi_table {
    const enum strace_column *columns;
    struct strace_row *rows;
    size_t count;
    int widths[COLUMN_END];
};

static const struct {
    const char *title;
    int min_width;
} headings[COLUMN_END] = {
    [COLUMN_PERCENT] = {"% time", 6},         [COLUMN_TOTAL] = {"seconds", 11},
    [COLUMN_SHORTEST] = {"shortest", 8},      [COLUMN_LONGEST] = {"longest", 8},
    [COLUMN_AVERAGE] = {"usecs/call", 11},    [COLUMN_CALLS] = {"calls", 9},
    [COLUMN_WALL_TOTAL] = {"wall-total", 11}, [COLUMN_WALL_SHORTEST] = {"wall-min", 8},
    [COLUMN_WALL_LONGEST] = {"wall-max", 8},  [COLUMN_WALL_AVERAGE] = {"wall-avg", 11},
    [COLUMN_ERRORS] = {"errors", 9},          [COLUMN_NAME] = {"syscall", 16},
};

static int compare_rows(const void *a, const void *b, void *context)
{
    const struct strace_row *first = a;
    const struct strace_row *second = b;
    enum strace_column order = *(const enum strace_column *)context;

    if (order == COLUMN_NAME)
        return strcmp(first->name, second->name);
    if (first->figures[order] != second->figures[order])
        return first->figures[order] > second->figures[order] ? -1 : 1;
    return first->number < second->number ? -1 : 1;
}

static void derive_figures(struct strace_row *row)
{
    row->figures[COLUMN_PERCENT] = row->figures[COLUMN_TOTAL];
    row->figures[COLUMN_AVERAGE] = row->figures[COLUMN_TOTAL] / MAX(row->figures[COLUMN_CALLS], 1);
    row->figures[COLUMN_WALL_AVERAGE] =
        row->figures[COLUMN_WALL_TOTAL] / MAX(row->figures[COLUMN_CALLS], 1);
}

/* To strace, a call that seccomp trapped is a success. */
static uint64_t errors_of(const struct call_totals *call)
{
    for (size_t i = 0; i < call->errno_count; i++)
        if (call->errnos[i].number == ESECCOMP)
            return call->errors - call->errnos[i].count;
    return call->errors;
}

/* Sets a total and the shortest and longest after it, and adds them to `sums`. */
static void set_times(uint64_t *figures, uint64_t *sums, const struct durations *durations)
{
    sums[0] += figures[0] = durations->total;
    figures[1] = durations->shortest;
    figures[2] = durations->longest;
    sums[1] = MIN(sums[1], figures[1]);
    sums[2] = MAX(sums[2], figures[2]);
}

static void fill_table(struct abi_table *abi_table, struct strace_summary *summary, enum abi abi)
{
    struct strace_row total = {
        .name = "total",
        .figures = {[COLUMN_SHORTEST] = UINT64_MAX, [COLUMN_WALL_SHORTEST] = UINT64_MAX}};
    uint64_t *sums = total.figures;
    const struct call_totals *call;

    FOR_EACH_MAP_VALUE(call, &summary->totals.calls) {
        if (call->abi != abi)
            continue;

        struct strace_row *row = ARRAY_PUSH(abi_table->rows, abi_table->count);
        const struct call_totals *wall =
            map_get(&summary->wall_totals.calls, (uint64_t)abi << 32 | (uint32_t)call->number);

        row->name = call->name;
        row->number = call->number;
        sums[COLUMN_CALLS] += row->figures[COLUMN_CALLS] = call->durations.count;
        sums[COLUMN_ERRORS] += row->figures[COLUMN_ERRORS] = errors_of(call);
        set_times(row->figures + COLUMN_TOTAL, sums + COLUMN_TOTAL, &call->durations);
        if (wall)
            set_times(row->figures + COLUMN_WALL_TOTAL, sums + COLUMN_WALL_TOTAL, &wall->durations);
        derive_figures(row);
    }
    if (!abi_table->count)
        return;
    qsort_r(abi_table->rows, abi_table->count, sizeof(*abi_table->rows), compare_rows,
            &summary->table.order);
    derive_figures(&total);
    *ARRAY_PUSH(abi_table->rows, abi_table->count) = total;
}

static int format_cell(const struct abi_table *abi_table, const struct strace_row *row,
                       enum strace_column column, char cell[CELL_SIZE])
{
    uint64_t figure = row->figures[column];
    const struct strace_row *total = &abi_table->rows[abi_table->count - 1];
    uint64_t whole = total->figures[COLUMN_TOTAL];

    switch (column) {
    case COLUMN_NAME:
        return snprintf(cell, CELL_SIZE, "%s", row->name);
    case COLUMN_PERCENT:
        return snprintf(cell, CELL_SIZE, "%.2f",
                        row == total ? 100.0 : 100.0 * (double)figure / (double)MAX(whole, 1));
    case COLUMN_AVERAGE:
    case COLUMN_WALL_AVERAGE:
        return snprintf(cell, CELL_SIZE, "%" PRIu64, figure / NS_PER_US);
    case COLUMN_CALLS:
    case COLUMN_ERRORS:
        return snprintf(cell, CELL_SIZE, "%.0" PRIu64, figure);
    default:
        return snprintf(cell, CELL_SIZE, "%.6f", (double)figure / (double)NS_PER_SECOND);
    }
}

static void measure_columns(struct abi_table *abi_table)
{
    char cell[CELL_SIZE];

    for (const enum strace_column *column = abi_table->columns; *column; column++) {
        abi_table->widths[*column] = headings[*column].min_width;
        for (size_t i = 0; i < abi_table->count; i++) {
            int width = format_cell(abi_table, &abi_table->rows[i], *column, cell);

            abi_table->widths[*column] = MAX(abi_table->widths[*column], width);
        }
    }
}

/* The headings, if `row` is NULL. */
static void add_row(struct text *text, const struct abi_table *abi_table,
                    const struct strace_row *row)
{
    char cell[CELL_SIZE];

    for (const enum strace_column *column = abi_table->columns; *column; column++) {
        int width = abi_table->widths[*column];

        if (*column == COLUMN_NAME)
            width = column[1] ? -width : 0;
        if (row)
            format_cell(abi_table, row, *column, cell);
        text_printf(text, "%*s%c", width, row ? cell : headings[*column].title,
                    column[1] ? ' ' : '\n');
    }
}

static void add_rule(struct text *text, const struct abi_table *abi_table)
{
    for (const enum strace_column *column = abi_table->columns; *column; column++) {
        text_add_repeated(text, '-', (size_t)abi_table->widths[*column]);
        text_add_char(text, column[1] ? ' ' : '\n');
    }
}

static int print_tables(struct view *view, const struct stream *stream, struct error *error UNUSED)
{
    static const enum strace_column usual[] = {COLUMN_PERCENT, COLUMN_TOTAL,  COLUMN_AVERAGE,
                                               COLUMN_CALLS,   COLUMN_ERRORS, COLUMN_NAME,
                                               COLUMN_NONE};
    struct strace_summary *summary = CONTAINER_OF(view, struct strace_summary, view);
    struct text *text = writer_text(summary->writer);

    for (enum abi abi = 0; abi <= ABI_OTHER; abi++) {
        struct abi_table abi_table = {.columns = summary->table.columns[0] ? summary->table.columns
                                                                           : usual};

        fill_table(&abi_table, summary, abi);
        if (!abi_table.count)
            continue;
        if (abi != abi_of_machine(stream->session.machine))
            text_add(text, "System call usage summary for 32 bit mode:\n");
        measure_columns(&abi_table);
        add_row(text, &abi_table, NULL);
        for (size_t i = 0; i < abi_table.count; i++) {
            if (i == 0 || i == abi_table.count - 1)
                add_rule(text, &abi_table);
            add_row(text, &abi_table, &abi_table.rows[i]);
        }
        free(abi_table.rows);
    }
    return 0;
}

static bool is_wall_column(enum strace_column column)
{
    return column >= COLUMN_WALL_TOTAL && column <= COLUMN_WALL_AVERAGE;
}

static bool needs_wall_totals(const struct strace_table *table)
{
    bool is_needed = is_wall_column(table->order);

    for (const enum strace_column *column = table->columns; *column; column++)
        is_needed |= is_wall_column(*column);
    return is_needed;
}

static void count_item(struct view *view, const struct item *item)
{
    struct strace_summary *summary = CONTAINER_OF(view, struct strace_summary, view);
    struct call_batch batch;

    if (!call_batch_of(item, &batch))
        return;
    if (item->operation) {
        const struct chunk *system_time = record_find_chunk(item->record, CHUNK_SYSTEM_TIME);
        uint64_t time = system_time ? system_time->address : batch.durations.total;

        totals_add_batch(&summary->wall_totals, item->stream, &batch);
        batch.durations = durations_of_one(time - MIN(time, summary->table.overhead));
    }
    totals_add_batch(&summary->totals, item->stream, &batch);
}

static void free_summary(struct view *view)
{
    AUTO_FREE struct strace_summary *summary = CONTAINER_OF(view, struct strace_summary, view);

    totals_free(&summary->totals);
    totals_free(&summary->wall_totals);
}

struct view *strace_summary_new(struct writer *writer, const struct strace_table *table)
{
    struct strace_summary *summary = xmalloc(sizeof(*summary));

    *summary = (struct strace_summary){
        .view = {{.totals_suffice = !table->overhead && !needs_wall_totals(table),
                  .system_time = !table->wall_clock},
                 count_item,
                 .finish = print_tables,
                 .free = free_summary},
        .writer = writer,
        .table = *table,
    };
    return &summary->view;
}
