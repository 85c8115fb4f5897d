#include "view/samples/ranking.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "view/samples/call_tree.h"

enum {
    WIDEST_COLUMN = 100, /* a longer cell pushes the rest of its line */
};

static const char *const titles[SORT_KEY_COUNT] = {
    "Command", "    Pid:Command", "CPU", "Trace output", "Shared Object", "Symbol", "Source:Line",
};

struct ranked_row {
    const char *const *cells; /* in the order of the keys, then NULL */
    uint64_t count, own_weight;
    struct call_node tree; /* its weight takes in that of the children */
    const struct sample_group *last_group;
};

struct ranked_table {
    const struct ranking *ranking;
    const struct report_options *options;
    bool with_children, outermost_first;
    struct interner memory;
    struct ranked_row **rows;
    size_t count;
    size_t widths[SORT_KEY_COUNT];
};

static struct ranked_row *row_of(struct ranked_table *table, const struct sample_group *group,
                                 const struct code_location *place)
{
    const struct sort_keys *sort = &table->ranking->sort;
    const char *cells[SORT_KEY_COUNT + 1] = {0};
    bool is_new;

    for (size_t i = 0; i < sort->count; i++) {
        enum sort_key key = sort->keys[i];

        cells[i] = key < SORT_DSO       ? group->cells[key]
                   : key == SORT_DSO    ? place->dso
                   : key == SORT_SYMBOL ? place->symbol
                                        : place->source_line;
    }

    struct ranked_row *row = intern(&table->memory, cells, sizeof(cells), sizeof(*row), &is_new);

    if (is_new) {
        row->cells = interned_key(row, sizeof(*row));
        *ARRAY_PUSH(table->rows, table->count) = row;
    }
    return row;
}

/* A row's own events show their whole callchain; those below it, the way from the row to them. */
static void add_path(struct ranked_table *table, struct ranked_row *row,
                     const struct sample_group *group, size_t index)
{
    size_t first = table->outermost_first || !index ? 1 : index;
    size_t end = table->outermost_first && index ? index + 1 : group->place_count;
    struct call_node *node = &row->tree;

    node->weight += group->weight;
    for (size_t i = first; i < end && !table->options->hide_trees; i++)
        node =
            call_tree_add(&table->memory, node,
                          group->places[table->outermost_first ? end - i : i].name, group->weight);
}

static void add_group(struct ranked_table *table, const struct sample_group *group)
{
    for (size_t i = 0; i < (table->with_children ? group->place_count : 1); i++) {
        struct ranked_row *row = row_of(table, group, &group->places[i]);

        if (i == 0) {
            row->count += group->count;
            row->own_weight += group->weight;
        }
        /* Recursion counts once. */
        if (row->last_group != group)
            add_path(table, row, group, i);
        row->last_group = group;
    }
}

static int by_rank(const void *a, const void *b)
{
    const struct ranked_row *first = *(struct ranked_row *const *)a;
    const struct ranked_row *second = *(struct ranked_row *const *)b;
    int order = 0;

    if (first->tree.weight != second->tree.weight)
        return first->tree.weight > second->tree.weight ? -1 : 1;
    if (first->own_weight != second->own_weight)
        return first->own_weight > second->own_weight ? -1 : 1;
    for (size_t i = 0; first->cells[i] && !order; i++)
        order = strcmp(first->cells[i], second->cells[i]);
    return order;
}

static double percent(const struct ranked_table *table, uint64_t weight)
{
    return 100.0 * (double)weight / (double)table->ranking->weight;
}

static void add_cell(const struct ranked_table *table, size_t column, const char *cell,
                     struct text *out)
{
    bool is_last = column + 1 == table->ranking->sort.count;

    text_printf(out, "  %-*s", is_last ? 0 : (int)table->widths[column], cell);
}

static void add_heading(const struct ranked_table *table, struct text *out)
{
    const struct ranking *ranking = table->ranking;
    bool show_counts = table->options->show_counts;

    text_printf(out, "# Samples: %" PRIu64 "  of event '%s'\n", ranking->count, ranking->event);
    text_printf(out, "# Event count (approx.): %" PRIu64 "\n#\n# %s%s", ranking->weight,
                table->with_children ? "Children      Self" : "Overhead",
                show_counts ? "       Samples" : "");
    for (size_t i = 0; i < ranking->sort.count; i++)
        add_cell(table, i, titles[ranking->sort.keys[i]], out);
    text_printf(out, "\n# ........%s%s", table->with_children ? "  ........" : "",
                show_counts ? "  ............" : "");
    for (size_t i = 0; i < ranking->sort.count; i++) {
        text_add(out, "  ");
        text_add_repeated(out, '.', table->widths[i]);
    }
    text_add(out, "\n#\n");
}

static void add_row(const struct ranked_table *table, const struct ranked_row *row,
                    struct text *out)
{
    text_printf(out, "%9.2f%%", percent(table, row->tree.weight));
    if (table->with_children)
        text_printf(out, "%9.2f%%", percent(table, row->own_weight));
    if (table->options->show_counts)
        text_printf(out, "%14" PRIu64, row->count);
    for (size_t i = 0; row->cells[i]; i++)
        add_cell(table, i, row->cells[i], out);
    text_add_char(out, '\n');
    call_tree_draw(&row->tree, table->ranking->weight, table->options->min_branch / 100, out);
}

void ranking_print(const struct ranking *ranking, const struct report_options *options,
                   struct writer *writer)
{
    struct ranked_table table = {
        ranking, options, .with_children = options->show_children && ranking->has_callchains};
    struct text *out = writer_text(writer);

    table.outermost_first =
        options->order == ORDER_CALLER || (options->order == ORDER_USUAL && table.with_children);
    for (const struct sample_group *group = ranking->groups; group; group = group->next)
        add_group(&table, group);
    if (table.count)
        qsort(table.rows, table.count, sizeof(*table.rows), by_rank);
    while (table.count &&
           percent(&table, table.rows[table.count - 1]->tree.weight) < options->min_row)
        table.count--;
    for (size_t i = 0; i < ranking->sort.count; i++) {
        table.widths[i] = strlen(titles[ranking->sort.keys[i]]);
        for (size_t j = 0; j < table.count; j++)
            table.widths[i] = MAX(table.widths[i], strnlen(table.rows[j]->cells[i], WIDEST_COLUMN));
    }
    if (!options->quiet)
        add_heading(&table, out);
    for (size_t i = 0; i < table.count; i++) {
        add_row(&table, table.rows[i], out);
        writer_commit(writer);
    }
    text_add(out, "\n\n");
    free(table.rows);
    interner_free(&table.memory);
}
