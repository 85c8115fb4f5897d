/* dwarf_addrdie() needs .debug_aranges, which clang omits, and dwarf_getscopes() scans a unit. */
#include "debuginfo/dso/scopes.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "debuginfo/sorted.h"

enum {
    MAX_RANGES = 4 << 20,
    MAX_OVERLAPS = 16,
    DEEPEST_NESTING = 128,
};

struct die_range {
    uint64_t start, end;
    Dwarf_Off die;
};

static void add_ranges(struct die_ranges *ranges, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0;
         ranges->count < MAX_RANGES && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end) /* the linker moves what it discards to 0 or 1 */
            *ARRAY_PUSH(ranges->items, ranges->count) =
                (struct die_range){start, end, dwarf_dieoffset(die)};
}

static int compare_ranges(const void *left, const void *right)
{
    const struct die_range *a = left, *b = right;

    return a->start < b->start ? -1 : a->start > b->start;
}

static void sort_ranges(struct die_ranges *ranges)
{
    if (ranges->count)
        qsort(ranges->items, ranges->count, sizeof(*ranges->items), compare_ranges);
}

static bool find_die(Dwarf *dwarf, const struct die_ranges *ranges, uint64_t address,
                     Dwarf_Die *die)
{
    size_t after = count_up_to(ranges->items, ranges->count, sizeof(*ranges->items), address);

    for (size_t back = 1; back <= MIN(after, MAX_OVERLAPS); back++)
        if (address < ranges->items[after - back].end)
            return dwarf_offdie(dwarf, ranges->items[after - back].die, die);
    return false;
}

static void index_units(struct scope_index *index)
{
    Dwarf_Die die;

    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(index->info->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (die.addr)
            add_ranges(&index->units, &die);
    sort_ranges(&index->units);
    index->has_units = true;
}

/* Functions also sit in namespaces, in classes, and in other functions' local classes. */
static void add_functions(struct die_ranges *ranges, Dwarf_Die *parent, int depth, char **reached)
{
    Dwarf_Die die;

    if (depth == DEEPEST_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        /* Crafted sibling links could lead through the same entries again and again. */
        if ((char *)die.addr <= *reached)
            return;
        *reached = die.addr;
        if (dwarf_tag(&die) == DW_TAG_subprogram)
            add_ranges(ranges, &die);
        add_functions(ranges, &die, depth + 1, reached);
    } while (dwarf_siblingof(&die, &die) == 0);
}

struct unit_functions {
    struct die_ranges ranges; /* first, for free_ranges() */
    Dwarf_Die unit;           /* that they are in: with split DWARF, not the skeleton */
};

static struct unit_functions *functions_of(struct scope_index *index, Dwarf_Die *unit)
{
    struct unit_functions *functions = map_get(&index->functions, dwarf_dieoffset(unit));
    struct error error;

    if (functions)
        return functions;
    functions = xcalloc(1, sizeof(*functions));
    functions->unit = *unit;
    if (debuginfo_follow_skeleton(index->info, &functions->unit, &error) < 0 &&
        !index->split_failure)
        index->split_failure = xmemdup(&error, sizeof(error));
    add_functions(&functions->ranges, &functions->unit, 0, &(char *){functions->unit.addr});
    sort_ranges(&functions->ranges);
    map_put(&index->functions, dwarf_dieoffset(unit), functions);
    return functions;
}

/* Moves `die` to its child that holds the address. */
static bool descend(Dwarf_Die *die, uint64_t address)
{
    if (dwarf_child(die, die) != 0)
        return false;
    do {
        if (dwarf_tag(die) != DW_TAG_subprogram && dwarf_haspc(die, address) > 0)
            return true;
    } while (dwarf_siblingof(die, die) == 0);
    return false;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *function_name(Dwarf_Die *die)
{
    const char *linked = string_of(die, DW_AT_linkage_name);

    if (!linked)
        linked = string_of(die, DW_AT_MIPS_linkage_name);

    /* A mangled name has the namespaces. Any other is an alias, such as glibc's __GI_ names. */
    if (linked && linked[0] == '_' && (linked[1] == 'Z' || linked[1] == 'R'))
        return linked;
    return string_of(die, DW_AT_name);
}

static void read_call_site(Dwarf_Die *unit, Dwarf_Die *inlined, struct scope_line *scope)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;

    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return;
    scope->file = dwarf_filesrc(files, file, NULL, NULL);
    scope->line = (uint32_t)line;
}

static void read_line(Dwarf_Die *unit, uint64_t address, struct scope_line *scope)
{
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    int number;

    if (line && dwarf_lineno(line, &number) == 0 && number > 0) {
        scope->file = dwarf_linesrc(line, NULL, NULL);
        scope->line = (uint32_t)number;
    }
}

size_t scopes_at(struct scope_index *index, uint64_t address, bool with_lines,
                 struct scope_line scopes[MAX_SCOPES])
{
    Dwarf_Die unit, die, chain[MAX_SCOPES];
    size_t count = 0;

    if (!index->has_units)
        index_units(index);
    if (!find_die(index->info->dwarf, &index->units, address, &unit))
        return 0;

    struct unit_functions *functions = functions_of(index, &unit);

    if (find_die(dwarf_cu_getdwarf(functions->unit.cu), &functions->ranges, address, &die)) {
        chain[count++] = die;
        for (int depth = 0; depth < DEEPEST_NESTING && descend(&die, address); depth++)
            if (count < MAX_SCOPES && dwarf_tag(&die) == DW_TAG_inlined_subroutine)
                chain[count++] = die;
    }
    for (size_t i = 0; i < MAX(count, 1); i++) {
        scopes[i] = (struct scope_line){
            .function = count ? function_name(&chain[count - 1 - i]) : NULL,
            .directory = string_of(&unit, DW_AT_comp_dir),
        };
        if (with_lines && i == 0)
            read_line(&unit, address, &scopes[i]);
        else if (with_lines)
            read_call_site(&unit, &chain[count - i], &scopes[i]);
    }
    return MAX(count, 1);
}

static void free_ranges(void *ranges)
{
    free(((struct die_ranges *)ranges)->items);
    free(ranges);
}

void scope_index_free(struct scope_index *index)
{
    free(index->units.items);
    free(index->split_failure);
    map_free(&index->functions, free_ranges);
    *index = (struct scope_index){0};
}
