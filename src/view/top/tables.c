#include "view/top.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "abi/table.h"
#include "base/alloc.h"
#include "base/escape.h"
#include "record/chunks.h"
#include "view/histogram.h"
#include "view/totals.h"

enum {
    MAX_IDLE_ROWS = 10000,
    OTHER_LINES = 5, /* the totals, and a gap and a heading for each table */
};

struct top_row {
    uint64_t key;
    struct task_name process;
    char syscall[32];
    struct top_counts counts[TOP_PERIODS];
};

static void add_counts(struct top_counts *counts, const struct top_counts *more)
{
    counts->calls += more->calls;
    counts->errors += more->errors;
    counts->time += more->time;
}

static struct top_row *count_row(struct map *rows, uint64_t key, const struct top_counts *more)
{
    struct top_row *row = map_get(rows, key);

    if (!row) {
        row = xcalloc(1, sizeof(*row));
        row->key = key;
        map_put(rows, key, row);
    }
    add_counts(&row->counts[TOP_RUNNING], more);
    return row;
}

void top_tables_add(struct top_tables *tables, const struct item *item)
{
    const struct record *who = item->record;
    struct call_batch batch;
    char buffer[32];

    if (item->kind == ITEM_LOST)
        tables->lost += RECORD_AS(lost, who)->count;
    if (item_settles_name(item) && who->pid == who->tid)
        task_name_follow(&count_row(&tables->processes, who->pid, &(struct top_counts){0})->process,
                         item);
    if (!call_batch_of(item, &batch))
        return;

    struct top_counts more = {batch.durations.count, batch.error ? batch.durations.count : 0,
                              batch.durations.total};
    struct top_row *row = count_row(&tables->processes, who->pid, &more);
    struct top_row *call =
        count_row(&tables->syscalls, (uint64_t)batch.abi << 32 | (uint32_t)batch.number, &more);

    add_counts(&tables->all[TOP_RUNNING], &more);
    if (!row->process.comm[0] || who->pid == who->tid)
        task_name_follow(&row->process, item);
    if (!call->syscall[0])
        snprintf(call->syscall, sizeof(call->syscall), "%s%s",
                 syscall_name(batch.abi, batch.number, item->stream->session.machine, buffer),
                 batch.abi == ABI_I386 ? "/i386" : "");
}

static void turn_counts(struct top_counts counts[TOP_PERIODS])
{
    add_counts(&counts[TOP_WHOLE], &counts[TOP_RUNNING]);
    counts[TOP_LATEST] = counts[TOP_RUNNING];
    counts[TOP_RUNNING] = (struct top_counts){0};
}

static const char *name_of(const struct top_row *row)
{
    return row->syscall[0] ? row->syscall : row->process.comm;
}

struct scored_row {
    const struct top_row *row;
    uint64_t score;
};

static int highest_first(const void *left, const void *right)
{
    const struct scored_row *a = left;
    const struct scored_row *b = right;
    int by_name = strcmp(name_of(a->row), name_of(b->row));

    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    return by_name ? by_name : a->row->key < b->row->key ? -1 : 1;
}

/* The rows with at least `least` calls in the period, for the caller to free. */
static struct scored_row *rank(const struct map *rows, struct top_layout layout, uint64_t least,
                               size_t *count)
{
    struct scored_row *ranked = xcalloc(rows->count + 1, sizeof(*ranked));
    const struct top_row *row;

    *count = 0;
    FOR_EACH_MAP_VALUE(row, rows) {
        const struct top_counts *counts = &row->counts[layout.period];
        const uint64_t scores[] = {counts->calls, counts->errors, counts->time, 0};

        if (counts->calls >= least)
            ranked[(*count)++] = (struct scored_row){row, scores[layout.order]};
    }
    qsort(ranked, *count, sizeof(*ranked), highest_first);
    return ranked;
}

/* Processes come and go without end, so those that did least are forgotten. */
static void turn_rows(struct map *rows)
{
    struct top_row *row;
    size_t count;

    FOR_EACH_MAP_VALUE(row, rows)
        turn_counts(row->counts);
    if (rows->count <= MAX_IDLE_ROWS)
        return;

    AUTO_FREE struct scored_row *ranked =
        rank(rows, (struct top_layout){.period = TOP_WHOLE}, 0, &count);

    for (size_t i = MAX_IDLE_ROWS / 2; i < count; i++)
        if (!ranked[i].row->counts[TOP_LATEST].calls)
            free(map_remove(rows, ranked[i].row->key));
}

void top_tables_turn(struct top_tables *tables, uint64_t length)
{
    turn_rows(&tables->processes);
    turn_rows(&tables->syscalls);
    turn_counts(tables->all);
    tables->lengths[TOP_LATEST] = length;
    tables->lengths[TOP_WHOLE] += length;
}

static double per_second(uint64_t count, uint64_t length)
{
    return length ? (double)count * (double)NS_PER_SECOND / (double)length : 0;
}

static void add_time_column(struct text *text, double nanoseconds)
{
    SCOPED(text_free) struct text time = {0};

    format_duration(&time, nanoseconds);
    text_printf(text, " %9s", text_string(&time));
}

static void add_table(struct text *text, const struct scored_row *ranked, size_t count,
                      struct top_layout layout, uint64_t length, bool of_processes)
{
    text_printf(text, "\nCALLS/S       CALLS    ERRORS      TIME   AVERAGE  %s\n",
                of_processes ? "    PID PROCESS" : "SYSCALL");
    for (size_t i = 0; i < count; i++) {
        const struct top_row *row = ranked[i].row;
        const struct top_counts *counts = &row->counts[layout.period];

        text_printf(text, "%7.0f %11" PRIu64 " %9" PRIu64, per_second(counts->calls, length),
                    counts->calls, counts->errors);
        add_time_column(text, (double)counts->time);
        add_time_column(text, (double)counts->time / (double)counts->calls);
        text_add(text, "  ");
        if (of_processes)
            text_printf(text, "%7d ", (int32_t)row->key);
        escape_plain(text, name_of(row), strlen(name_of(row)));
        text_add_char(text, '\n');
    }
}

void top_tables_print(const struct top_tables *tables, struct top_layout layout, struct text *text)
{
    static const char *const orders[] = {"rate", "errors", "time", "name"};
    const struct top_counts *all = &tables->all[layout.period];
    uint64_t length = tables->lengths[layout.period];
    size_t room = layout.lines - MIN(layout.lines, (size_t)OTHER_LINES);
    size_t process_count, syscall_count;
    AUTO_FREE struct scored_row *processes = rank(&tables->processes, layout, 1, &process_count);
    AUTO_FREE struct scored_row *syscalls = rank(&tables->syscalls, layout, 1, &syscall_count);
    size_t for_processes = MIN(process_count, room - MIN(syscall_count, room / 2));

    text_printf(text, "%s %.1f s: %.0f calls/s, %.0f errors/s; by %s",
                layout.period == TOP_WHOLE ? "All" : "Last", (double)length / (double)NS_PER_SECOND,
                per_second(all->calls, length), per_second(all->errors, length),
                orders[layout.order]);
    if (tables->lost)
        text_printf(text, "; LOST %" PRIu64, tables->lost);
    text_add_char(text, '\n');
    add_table(text, processes, for_processes, layout, length, true);
    add_table(text, syscalls, MIN(syscall_count, room - for_processes), layout, length, false);
}

void top_tables_free(struct top_tables *tables)
{
    map_free(&tables->processes, free);
    map_free(&tables->syscalls, free);
}
