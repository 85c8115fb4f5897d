#include "view/top.h"

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/escape.h"

static const enum label_kind kinds[] = {[PAGE_PROCESSES] = BY_PROCESS,
                                        [PAGE_FILES] = BY_FILE,
                                        [PAGE_PEERS] = BY_PEER,
                                        [PAGE_SYSCALLS] = BY_SYSCALL};

/* The rows of one table that pass the search. */
struct top_part {
    enum label_kind kind;
    struct row_list list;
    const struct listed_row **rows;
    size_t count, first, shown;
};

void top_tables_init(struct top_tables *tables, const struct view_context *context)
{
    ledger_init(&tables->ledger, context);
    for (enum top_page page = PAGE_PROCESSES; page < PAGES; page++)
        ledger_add_table(&tables->ledger, 1U << kinds[page]);
}

void top_tables_turn(struct top_tables *tables, uint64_t length)
{
    ledger_turn(&tables->ledger);
    tables->lengths[PERIOD_LATEST] = length;
    tables->lengths[PERIOD_WHOLE] += length;
}

static double per_second(uint64_t count, uint64_t length)
{
    return length ? (double)count * (double)NS_PER_SECOND / (double)length : 0;
}

static struct top_part find_rows(struct top_tables *tables, const struct top_layout *layout,
                                 enum top_page page)
{
    struct top_part part = {kinds[page], .list = ledger_list(&tables->ledger, page - PAGE_PROCESSES,
                                                             layout->period, layout->order)};

    for (size_t i = 0; i < part.list.count; i++)
        if (!layout->search || strcasestr(part.list.rows[i].name, layout->search))
            *ARRAY_PUSH(part.rows, part.count) = &part.list.rows[i];
    return part;
}

static void add_name(struct text *text, const struct listed_row *row, enum label_kind kind)
{
    const struct label *key = row->keys[kind];

    if (kind != BY_PROCESS)
        return text_add(text, row->name);

    const char *comm = LABEL_DATA(process_facts, key)->name.comm;

    text_printf(text, "%7d ", (int32_t)((const struct process_key *)(const void *)key->key)->pid);
    escape_plain(text, comm, strlen(comm));
}

/* Bytes take the place of the average. The kernel's counts have none. */
static void add_table(struct sheet *sheet, const struct top_part *part, uint64_t length,
                      bool has_bytes)
{
    static const char *const headings[] = {[BY_FILE] = "FILE",
                                           [BY_PEER] = "PEER",
                                           [BY_PROCESS] = "    PID PROCESS",
                                           [BY_SYSCALL] = "SYSCALL"};
    const struct sheet_column columns[] = {
        {"CALLS/S", .width = 7},
        {has_bytes ? NULL : "CALLS", .width = 11},
        {"ERRORS", .width = has_bytes ? 7 : 9},
        {has_bytes ? "READ" : NULL, .width = 10},
        {has_bytes ? "WRITTEN" : NULL, .width = 10},
        {"TIME", .width = 9},
        {has_bytes ? NULL : "AVERAGE", .width = 9},
        {headings[part->kind], .kind = CELL_TEXT},
    };

    sheet_add_table(sheet, NULL, NULL, columns, ARRAY_SIZE(columns));
    sheet_keep_table(sheet);
    for (size_t i = part->first; i < part->first + part->shown; i++) {
        const struct call_counts *counts = &part->rows[i]->counts;

        sheet_add_count(sheet, (uint64_t)llrint(per_second(counts->calls, length)));
        sheet_add_count(sheet, counts->calls);
        sheet_add_count(sheet, counts->errors);
        sheet_add_count(sheet, counts->read);
        sheet_add_count(sheet, counts->written);
        sheet_add_time(sheet, counts->time);
        sheet_add_time(sheet, counts->time / counts->calls);
        add_name(sheet_cell(sheet), part->rows[i], part->kind);
        sheet_end_row(sheet);
    }
}

/* One table scrolls with the cursor. Two do not, so the cursor stays among the rows in sight. */
static void place_cursor(struct top_layout *layout, struct top_part *parts, size_t part_count)
{
    size_t reach[2] = {part_count == 1 ? parts[0].count : parts[0].shown, parts[1].shown};

    for (size_t i = 0; i < reach[0] + reach[1]; i++) {
        const struct top_part *part = &parts[i >= reach[0]];

        if (part->rows[i < reach[0] ? i : i - reach[0]]->keys[part->kind] == layout->key)
            layout->cursor = i;
    }
    layout->cursor_line = 0;
    label_hold(&layout->cursor_key, NULL);
    if (!parts[0].shown && !parts[1].shown)
        return;
    layout->cursor = MIN(layout->cursor, reach[0] + reach[1] - 1);

    bool is_second = layout->cursor >= reach[0];
    struct top_part *part = &parts[is_second];
    size_t row = layout->cursor - (is_second ? reach[0] : 0);

    part->first = row - MIN(row, part->shown - 1);
    layout->cursor_line = 3 + row - part->first + (is_second ? parts[0].shown + 2 : 0);
    label_hold(&layout->cursor_key, part->rows[row]->keys[part->kind]);
}

static void add_totals(const struct top_tables *tables, const struct top_layout *layout,
                       struct text *text)
{
    static const char *const orders[] = {"rate", "errors", "time", "bytes", "name"};
    const struct call_counts *all = &tables->ledger.all[layout->period];
    uint64_t length = tables->lengths[layout->period];

    text_printf(text, "%s %.1f s: %.0f calls/s, %.0f errors/s; by %s",
                layout->period == PERIOD_WHOLE ? "All" : "Last",
                (double)length / (double)NS_PER_SECOND, per_second(all->calls, length),
                per_second(all->errors, length), orders[layout->order]);
    if (tables->lost)
        text_printf(text, "; LOST %" PRIu64, tables->lost);
}

void top_tables_print(struct top_tables *tables, struct top_layout *layout, struct text *text)
{
    size_t count = layout->page == PAGE_BOTH ? 2 : 1;
    size_t room = layout->lines - MIN(layout->lines, 1 + 2 * count);
    struct top_part parts[2] = {find_rows(tables, layout, layout->page ?: PAGE_PROCESSES)};
    struct sheet sheet = {text, .width = layout->width};
    bool needs_calls = layout->page == PAGE_FILES || layout->page == PAGE_PEERS;
    bool has_bytes = needs_calls || layout->order == SORT_BYTES;
    uint64_t length = tables->lengths[layout->period];
    uint64_t unseen = layout->period == PERIOD_WHOLE ? MIN(tables->counted_length, length) : 0;

    if (count == 2)
        parts[1] = find_rows(tables, layout, PAGE_SYSCALLS);
    parts[0].shown = MIN(parts[0].count, room - MIN(parts[1].count, room / 2));
    parts[1].shown = MIN(parts[1].count, room - parts[0].shown);
    place_cursor(layout, parts, count);
    add_totals(tables, layout, text);
    if (has_bytes && unseen)
        text_printf(text, "; %s from %.1f s on", needs_calls ? "rows" : "bytes",
                    (double)unseen / (double)NS_PER_SECOND);
    if (has_bytes && tables->ledger.calls_without_bytes)
        text_add(text, "; some bytes unknown");
    text_add_char(text, '\n');
    for (size_t i = 0; i < count; i++) {
        add_table(&sheet, &parts[i], length - (needs_calls ? unseen : 0), has_bytes);
        row_list_free(&parts[i].list);
        free(parts[i].rows);
    }
    sheet_close(&sheet);
}
