/* Turns a unit's line table into places, each with the function whose source the line is. */
#include <dwarf.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/map.h"
#include "tracefs/probe/places.h"
#include "tracefs/probe/units.h"

struct line_row {
    uint64_t address;
    const char *file;
    int line, column;
    bool has_view;
    unsigned view;
};

/* One unit, read for one source file. */
struct line_reader {
    const char *file;
    struct instance *instances;
    int *first_lines; /* of each instance; 0 for those of other files */
    size_t count;
    size_t outer; /* the function that held the last row */
    struct place_list *list;
    struct map seen; /* lines of functions that have a place */
};

static bool find_outer(struct line_reader *reader, uint64_t address)
{
    for (size_t step = 0; step < reader->count; step++) {
        size_t i = (reader->outer + step) % reader->count;

        if (reader->instances[i].outer == i &&
            dwarf_haspc(&reader->instances[i].die, address) > 0) {
            reader->outer = i;
            return true;
        }
    }
    return false;
}

/* A statement that needs no code of its own can lie just outside its function's ranges. */
static int closeness(Dwarf_Die *die, uint64_t address)
{
    uint64_t entry;

    if (dwarf_haspc(die, address) > 0)
        return 3;
    if (instance_entry(die, &entry) && entry == address)
        return 2;
    return dwarf_haspc(die, address - 1) > 0;
}

static bool is_lambda(Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);

    return !name || starts_with(name, "operator()") || *name == '{';
}

/* The owner is the last function to begin before the line; of its copies, the closest. */
static bool find_owner(struct line_reader *reader, const struct line_row *row,
                       struct probe_place *place)
{
    size_t best = SIZE_MAX, copies = 0;
    int best_closeness = 0;

    for (size_t i = reader->outer; i < reader->count && reader->instances[i].outer == reader->outer;
         i++) {
        int first = reader->first_lines[i];

        if (!first || first > row->line || (copies && first < reader->first_lines[best]))
            continue;

        int close = closeness(&reader->instances[i].die, row->address);

        if (close < 2 && is_lambda(&reader->instances[i].die))
            continue;
        copies = copies && first == reader->first_lines[best] ? copies + 1 : 1;
        if (copies == 1 || close >= best_closeness) {
            best = i;
            best_closeness = close;
        }
    }
    if (!copies)
        return false;
    place->scope = reader->instances[best].die;
    place->has_scope = best_closeness || copies == 1;
    place->inlined = best != reader->outer;
    place->first_line = reader->first_lines[best];
    return true;
}

static uint64_t seen_key(const struct line_reader *reader, int line)
{
    return (uint64_t)reader->outer << 32 | (uint32_t)line;
}

static void add_row(struct line_reader *reader, const struct line_row *row)
{
    struct probe_place place = {.address = row->address, .file = row->file, .line = row->line};
    uint64_t entry;

    place.has_view = row->has_view;
    place.view = row->view;
    place.has_function = true;
    place.function = reader->instances[reader->outer].die;
    if (!find_owner(reader, row, &place))
        place.scope = place.function;
    place.name = dwarf_diename(&place.scope);
    place.at_entry = instance_entry(&place.scope, &entry) && entry == row->address;
    *ARRAY_PUSH(reader->list->items, reader->list->count) = place;
    map_put(&reader->seen, seen_key(reader, row->line), reader);
}

/* Reads a row, and says if it begins a statement. `row` must hold the row before it. */
static bool read_statement(Dwarf_Line *line, struct line_row *row)
{
    bool statement = false, ended = true;
    uint64_t previous = row->address;

    dwarf_linebeginstatement(line, &statement);
    dwarf_lineendsequence(line, &ended);
    dwarf_lineaddr(line, &row->address);
    row->view = row->has_view && row->address == previous ? row->view + 1 : 0;
    row->has_view = !ended;
    dwarf_lineno(line, &row->line);
    dwarf_linecol(line, &row->column);
    row->file = dwarf_linesrc(line, NULL, NULL);
    return statement && !ended && row->line > 0 && row->line < INT32_MAX / 4;
}

/*
 * Rows that carry on a line at other columns are its later parts, and probing them would report one
 * pass several times. One at the same column is another copy, or a further statement of a macro.
 */
static void read_rows(struct line_reader *reader, Dwarf_Die *unit)
{
    struct line_row run = {0}, row = {0};
    size_t count = 0, run_outer = SIZE_MAX;
    Dwarf_Lines *lines;
    uint64_t entry;

    dwarf_getsrclines(unit, &lines, &count);
    for (size_t i = 0; i < count; i++) {
        if (!read_statement(dwarf_onesrcline(lines, i), &row))
            continue;
        if (!source_paths_match(row.file, reader->file) || !find_outer(reader, row.address)) {
            run.line = 0;
            continue;
        }
        if (row.line != run.line || reader->outer != run_outer) {
            run = row;
            run_outer = reader->outer;
        } else if (row.column != run.column ||
                   (instance_entry(&reader->instances[run_outer].die, &entry) &&
                    entry == run.address)) {
            continue;
        }
        add_row(reader, &row);
    }
}

/* A function's first line, and a line that only calls an inlined function, may have no row. */
static void read_entries(struct line_reader *reader)
{
    struct map with_rows = reader->seen;

    reader->seen = (struct map){0};
    for (size_t i = 0; i < reader->count; i++) {
        Dwarf_Die *die = &reader->instances[i].die;
        struct line_row call = {.line = die_number(die, DW_AT_call_line)};

        reader->outer = reader->instances[i].outer;
        if (!instance_entry(die, &call.address) ||
            dwarf_haspc(&reader->instances[reader->outer].die, call.address) <= 0)
            continue;

        struct line_row head = {.address = call.address,
                                .file = die_file(die, DW_AT_decl_file),
                                .line = reader->first_lines[i]};

        if (head.line && !map_get(&with_rows, seen_key(reader, head.line)))
            add_row(reader, &head);
        call.file = die_file(die, DW_AT_call_file);
        if (call.line && source_paths_match(call.file, reader->file) &&
            !map_get(&with_rows, seen_key(reader, call.line)))
            add_row(reader, &call);
    }
    map_free(&with_rows, NULL);
}

void places_of_unit(Dwarf_Die *unit, const char *file, struct place_list *list)
{
    struct line_reader reader = {.file = file, .list = list};

    reader.instances = unit_instances(unit, &reader.count);
    reader.first_lines = xcalloc(reader.count + 1, sizeof(int));
    for (size_t i = 0; i < reader.count; i++)
        if (source_paths_match(die_file(&reader.instances[i].die, DW_AT_decl_file), file))
            reader.first_lines[i] = die_number(&reader.instances[i].die, DW_AT_decl_line);
    read_rows(&reader, unit);
    read_entries(&reader);
    map_free(&reader.seen, NULL);
    free(reader.first_lines);
    free(reader.instances);
}

bool place_after_prologue(const struct probe_place *place, uint64_t *address)
{
    Dwarf_Die function = place->function, unit;
    Dwarf_Lines *lines;
    size_t count = 0;
    struct line_row row = {0};
    bool found = false, marked = false;

    if (dwarf_diecu(&function, &unit, NULL, NULL))
        dwarf_getsrclines(&unit, &lines, &count);
    /* clang marks the place. With gcc it is the second row. */
    for (size_t i = 0; i < count && !marked; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);

        if (!read_statement(line, &row) || row.address <= place->address ||
            dwarf_haspc(&function, row.address) <= 0)
            continue;
        dwarf_lineprologueend(line, &marked);
        if (marked || !found)
            *address = row.address;
        found = true;
    }
    return found;
}
