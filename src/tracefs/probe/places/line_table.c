/* Turns a unit's line table into places, each with the function whose source the line is. */
#include <dwarf.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/map.h"
#include "tracefs/probe/places.h"
#include "tracefs/probe/units.h"

struct row {
    uint64_t address;
    const char *file;
    int line, column;
    bool has_view;
    unsigned view;
};

/* One unit, read for one source file. */
struct reading {
    const char *file;
    struct instance *instances;
    int *first_lines; /* of each instance; 0 for those of other files */
    size_t count;
    size_t outer; /* the function that held the last row */
    struct place_list *list;
    struct map seen; /* lines of functions that have a place */
};

static bool find_outer(struct reading *reading, uint64_t address)
{
    for (size_t step = 0; step < reading->count; step++) {
        size_t i = (reading->outer + step) % reading->count;

        if (reading->instances[i].outer == i &&
            dwarf_haspc(&reading->instances[i].die, address) > 0) {
            reading->outer = i;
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
static bool find_owner(struct reading *reading, const struct row *row, struct place *place)
{
    size_t best = SIZE_MAX, copies = 0;
    int best_closeness = 0;

    for (size_t i = reading->outer;
         i < reading->count && reading->instances[i].outer == reading->outer; i++) {
        int first = reading->first_lines[i];

        if (!first || first > row->line || (copies && first < reading->first_lines[best]))
            continue;

        int close = closeness(&reading->instances[i].die, row->address);

        if (close < 2 && is_lambda(&reading->instances[i].die))
            continue;
        copies = copies && first == reading->first_lines[best] ? copies + 1 : 1;
        if (copies == 1 || close >= best_closeness) {
            best = i;
            best_closeness = close;
        }
    }
    if (!copies)
        return false;
    place->scope = reading->instances[best].die;
    place->has_scope = best_closeness || copies == 1;
    place->inlined = best != reading->outer;
    place->first_line = reading->first_lines[best];
    return true;
}

static uint64_t seen_key(const struct reading *reading, int line)
{
    return (uint64_t)reading->outer << 32 | (uint32_t)line;
}

static void add_row(struct reading *reading, const struct row *row)
{
    struct place place = {.address = row->address, .file = row->file, .line = row->line};
    uint64_t entry;

    place.has_view = row->has_view;
    place.view = row->view;
    place.has_function = true;
    place.function = reading->instances[reading->outer].die;
    if (!find_owner(reading, row, &place))
        place.scope = place.function;
    place.name = dwarf_diename(&place.scope);
    place.at_entry = instance_entry(&place.scope, &entry) && entry == row->address;
    *ARRAY_PUSH(reading->list->items, reading->list->count) = place;
    map_put(&reading->seen, seen_key(reading, row->line), reading);
}

/* `row` comes in as the row before. */
static bool read_statement(Dwarf_Line *line, struct row *row)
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
static void read_rows(struct reading *reading, Dwarf_Die *unit)
{
    struct row run = {0}, row = {0};
    size_t count = 0, run_outer = SIZE_MAX;
    Dwarf_Lines *lines;
    uint64_t entry;

    dwarf_getsrclines(unit, &lines, &count);
    for (size_t i = 0; i < count; i++) {
        if (!read_statement(dwarf_onesrcline(lines, i), &row))
            continue;
        if (!source_paths_match(row.file, reading->file) || !find_outer(reading, row.address)) {
            run.line = 0;
            continue;
        }
        if (row.line != run.line || reading->outer != run_outer) {
            run = row;
            run_outer = reading->outer;
        } else if (row.column != run.column ||
                   (instance_entry(&reading->instances[run_outer].die, &entry) &&
                    entry == run.address)) {
            continue;
        }
        add_row(reading, &row);
    }
}

/* A function's first line, and a line that only calls an inlined function, may have no row. */
static void read_entries(struct reading *reading)
{
    struct map with_rows = reading->seen;

    reading->seen = (struct map){0};
    for (size_t i = 0; i < reading->count; i++) {
        Dwarf_Die *die = &reading->instances[i].die;
        struct row call = {.line = die_number(die, DW_AT_call_line)};

        reading->outer = reading->instances[i].outer;
        if (!instance_entry(die, &call.address) ||
            dwarf_haspc(&reading->instances[reading->outer].die, call.address) <= 0)
            continue;

        struct row head = {.address = call.address,
                           .file = die_file(die, DW_AT_decl_file),
                           .line = reading->first_lines[i]};

        if (head.line && !map_get(&with_rows, seen_key(reading, head.line)))
            add_row(reading, &head);
        call.file = die_file(die, DW_AT_call_file);
        if (call.line && source_paths_match(call.file, reading->file) &&
            !map_get(&with_rows, seen_key(reading, call.line)))
            add_row(reading, &call);
    }
    map_free(&with_rows, NULL);
}

void places_of_unit(Dwarf_Die *unit, const char *file, struct place_list *list)
{
    struct reading reading = {.file = file, .list = list};

    reading.instances = unit_instances(unit, &reading.count);
    reading.first_lines = xcalloc(reading.count + 1, sizeof(int));
    for (size_t i = 0; i < reading.count; i++)
        if (source_paths_match(die_file(&reading.instances[i].die, DW_AT_decl_file), file))
            reading.first_lines[i] = die_number(&reading.instances[i].die, DW_AT_decl_line);
    read_rows(&reading, unit);
    read_entries(&reading);
    map_free(&reading.seen, NULL);
    free(reading.first_lines);
    free(reading.instances);
}

bool place_after_prologue(const struct place *place, uint64_t *address)
{
    Dwarf_Die function = place->function, unit;
    Dwarf_Lines *lines;
    size_t count = 0;
    struct row row = {0};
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
