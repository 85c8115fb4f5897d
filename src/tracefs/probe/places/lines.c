/* Gathers the lines of a function or of a source file, from all the units that hold them. */
#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/suggest.h"
#include "tracefs/probe/places.h"
#include "tracefs/probe/units.h"

static bool is_same_source(struct probe_place *a, struct probe_place *b)
{
    return a->has_function && b->has_function && a->function.cu == b->function.cu &&
           die_number(&a->scope, DW_AT_decl_line) == die_number(&b->scope, DW_AT_decl_line) &&
           source_paths_match(die_file(&a->scope, DW_AT_decl_file),
                              die_file(&b->scope, DW_AT_decl_file));
}

/* Adds the lines of the first entry's source, in whichever functions hold a copy of it. */
static void read_function(struct probe_place *entries, size_t count, struct place_list *list)
{
    int first_line = die_number(&entries->scope, DW_AT_decl_line);
    AUTO_FREE_LIST struct place_list all = {0};
    struct map holders = {0};
    Dwarf_Die unit;

    for (size_t i = 0; i < count; i++)
        if (is_same_source(entries, &entries[i]))
            map_put(&holders, (uintptr_t)entries[i].function.addr, entries);
    if (first_line && dwarf_diecu(&entries->function, &unit, NULL, NULL))
        places_of_unit(&unit, die_file(&entries->scope, DW_AT_decl_file), &all);
    /* A macro such as SYSCALL_DEFINE makes wrappers that share the real function's first line. */
    bool is_wrapper = true;

    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].first_line == first_line && all.items[i].line > first_line &&
            map_get(&holders, (uintptr_t)all.items[i].function.addr))
            is_wrapper = false;
    for (size_t i = 0; i < all.count; i++) {
        struct probe_place *place = &all.items[i];

        if (place->first_line == first_line &&
            ((is_wrapper && place->line > first_line) ||
             map_get(&holders, (uintptr_t)place->function.addr))) {
            place->name = entries->name;
            *ARRAY_PUSH(list->items, list->count) = *place;
        }
    }
    map_free(&holders, NULL);
}

void places_of_scope(const struct probe_place *place, struct place_list *list)
{
    struct probe_place entry = *place;

    if (place->has_function)
        read_function(&entry, 1, list);
}

static int lines_of_functions(struct target *target, const struct probe_spec *spec,
                              struct place_list *list, struct error *error)
{
    AUTO_FREE_LIST struct place_list entries = {0};
    int result = places_of_functions(target, spec, true, SIZE_MAX, &entries, error);

    for (size_t i = 0; i < entries.count; i++) {
        size_t earlier = 0;

        while (earlier < i && !is_same_source(&entries.items[earlier], &entries.items[i]))
            earlier++;
        if (earlier == i && entries.items[i].has_function)
            read_function(&entries.items[i], entries.count - i, list);
    }
    return result == 0 && !list->count ? target_lacks_dwarf(target, "a source line", error)
                                       : result;
}

static bool uses_file(Dwarf_Die *unit, const char *file, struct suggestions *nearest)
{
    Dwarf_Files *files;
    size_t count = 0;

    dwarf_getsrcfiles(unit, &files, &count);
    for (size_t i = 0; i < count; i++) {
        const char *path = dwarf_filesrc(files, i, NULL, NULL);

        if (source_paths_match(path, file))
            return true;
        if (path)
            suggestions_offer(nearest, basename(path));
    }
    return false;
}

int places_of_lines(struct target *target, const struct probe_spec *spec, struct place_list *list,
                    struct error *error)
{
    if (!target_dwarf(target))
        return target_lacks_dwarf(target, "a source line", error);
    if (spec->function)
        return lines_of_functions(target, spec, list, error);

    AUTO_FREE_LIST struct unit_list units = units_with_file(target, spec->file);
    struct suggestions nearest = {.wanted = basename(spec->file)};

    for (size_t i = 0; i < units.count; i++)
        if (uses_file(&units.dies[i], spec->file, &nearest))
            places_of_unit(&units.dies[i], spec->file, list);
    if (list->count)
        return 0;
    error_format(error, EINVAL, "no code in %s comes from a file %s", target->name, spec->file);
    suggestions_append(&nearest, error);
    target_mention_split_dwarf(target, error);
    return -EINVAL;
}
