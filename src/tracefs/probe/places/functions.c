/* Finds functions by name, among the symbols and in the DWARF. */
#include <dwarf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/suggest.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/places.h"
#include "tracefs/probe/units.h"

struct function_search {
    struct target *target;
    const char *name, *file, *version;
    size_t limit;
    struct place_list *list;
    size_t symbols_found, globals_found;
};

static void index_unit(struct target_index *index, Dwarf_Die *unit)
{
    uint64_t entry;

    free(index->instances);
    map_free(&index->entries, NULL);
    index->unit = unit->addr;
    index->instances = unit_instances(unit, &index->instance_count);
    for (size_t i = index->instance_count; i-- > 0;)
        if (index->instances[i].outer == i && instance_entry(&index->instances[i].die, &entry) &&
            dwarf_haspc(&index->instances[i].die, entry) > 0)
            map_put(&index->entries, entry, &index->instances[i]);
}

static const struct instance *function_at(struct target *target, uint64_t address)
{
    struct target_index *index = &target->index;
    Dwarf_Die unit;

    if (!unit_at(target, address, &unit) || dwarf_srclang(&unit) == DW_LANG_Mips_Assembler)
        return NULL;
    if (index->unit != unit.addr)
        index_unit(index, &unit);

    const struct instance *found = map_get(&index->entries, address);

    for (size_t i = 0; i < index->instance_count && !found; i++)
        if (index->instances[i].outer == i && dwarf_haspc(&index->instances[i].die, address) > 0)
            found = &index->instances[i];
    return found;
}

struct probe_place place_at(struct target *target, uint64_t address)
{
    struct probe_place place = {.address = address,
                                .symbol = target_symbol_at(target, address, true)};
    const struct instance *function = function_at(target, address);
    uint64_t entry;

    place.name = place.symbol ? place.symbol->name : NULL;
    place.at_entry =
        place.symbol && place.symbol->address == address && !strstr(place.symbol->name, ".cold");
    if (function) {
        place.has_function = place.has_scope = true;
        place.function = place.scope = function->die;
        place.at_entry |= instance_entry(&place.function, &entry) && entry == address;
        place.name = place.name ? place.name : dwarf_diename(&place.function);
    }
    return place;
}

struct probe_place place_of_instance(const struct instance *instances, size_t index)
{
    return (struct probe_place){.has_function = true,
                                .has_scope = true,
                                .function = instances[instances[index].outer].die,
                                .scope = instances[index].die,
                                .inlined = instances[index].outer != index,
                                .at_entry = true};
}

bool place_is_call_target(const struct probe_place *place)
{
    return place->at_entry && !place->inlined;
}

const char *place_label(const struct probe_place *place, struct arena *arena)
{
    if (!place->symbol)
        return probe_printf(arena, "%#" PRIx64, place->address);

    return probe_printf(arena, "%s+%" PRIu64, name_demangled(arena, place->symbol->name),
                        place->address - place->symbol->address);
}

static bool is_known(const struct function_search *search, const struct probe_place *place)
{
    for (size_t i = 0; i < search->list->count; i++) {
        const struct probe_place *other = &search->list->items[i];

        if (other->address == place->address &&
            (!(other->inlined || place->inlined) || strcmp(other->name, place->name) == 0))
            return true;
    }
    return false;
}

static void add_place(struct function_search *search, struct probe_place place)
{
    if (search->file &&
        (!place.has_scope ||
         !source_paths_match(die_file(&place.scope, DW_AT_decl_file), search->file)))
        return;
    if (!is_known(search, &place))
        *ARRAY_PUSH(search->list->items, search->list->count) = place;
}

/* The name that an event takes from a symbol that a glob matched. */
static const char *source_name(struct target *target, const char *symbol)
{
    return name_demangled(&target->arena,
                          arena_copy(&target->arena, symbol, name_base_length(symbol)));
}

static void add_symbol(struct function_search *search, const struct target_symbol *symbol)
{
    const char *name = source_name(search->target, symbol->name);
    AUTO_FREE_LIST struct place_list found = {0};

    search->symbols_found++;
    search->globals_found += symbol->is_global;
    if (symbol->is_indirect) {
        places_of_indirect(search->target, symbol, &found);
    } else {
        *ARRAY_PUSH(found.items, found.count) = place_at(search->target, symbol->address);
        found.items->symbol = symbol;
    }
    for (size_t i = 0; i < found.count; i++) {
        found.items[i].name = name;
        add_place(search, found.items[i]);
    }
}

/* Old versions are taken by name, or if there is nothing newer. */
static void search_symbols(struct function_search *search, bool old_versions)
{
    const struct target *target = search->target;

    for (size_t i = 0; i < target->symbol_count && search->list->count <= search->limit; i++) {
        const struct target_symbol *symbol = &target->symbols[i];

        if (symbol->is_code && symbol->is_old_version == old_versions &&
            name_matches_symbol(search->name, symbol->name) &&
            (!search->version ||
             (symbol->version && strcmp(symbol->version, search->version) == 0)))
            add_symbol(search, symbol);
    }
}

/* gcc splits a function in two, and may then inline the second part back into the first. */
static bool is_rejoined_part(Dwarf_Die *die)
{
    return die_number(die, DW_AT_call_line) == die_number(die, DW_AT_decl_line) &&
           die_number(die, DW_AT_call_column) == die_number(die, DW_AT_decl_column) &&
           source_paths_match(die_file(die, DW_AT_call_file), die_file(die, DW_AT_decl_file));
}

static void search_unit(struct function_search *search, Dwarf_Die *unit, bool inlines)
{
    size_t count;
    AUTO_FREE struct instance *instances = unit_instances(unit, &count);

    for (size_t i = 0; i < count && search->list->count <= search->limit; i++) {
        struct probe_place place = place_of_instance(instances, i);

        if ((place.inlined && !inlines) || !name_matches_die(search->name, &place.scope) ||
            !instance_entry(&place.scope, &place.address) ||
            dwarf_haspc(&place.function, place.address) <= 0)
            continue;
        place.name = dwarf_diename(&place.scope);
        place.symbol = target_symbol_at(search->target, place.address, true);
        place.at_entry = !place.inlined || !is_rejoined_part(&place.scope);
        if (place.inlined || !place.symbol || !place.symbol->is_indirect)
            add_place(search, place);
    }
}

static void search_dwarf(struct function_search *search, bool inlines)
{
    AUTO_FREE_LIST struct unit_list units = {0};
    Dwarf_Die unit;
    /* The kernel is linked without LTO, so an external function is inlined only beside itself. */
    bool own_unit = search->target->kind == TARGET_KERNEL && search->symbols_found == 1 &&
                    search->globals_found == 1 && search->list->count &&
                    !name_is_glob(search->name);

    if (!own_unit)
        units = units_with_name(search->target, name_is_glob(search->name) ? NULL : search->name);
    for (size_t i = 0; i < search->list->count; i++)
        if (search->list->items[i].has_function &&
            dwarf_diecu(&search->list->items[i].function, &unit, NULL, NULL))
            unit_list_add(&units, unit);
    for (size_t i = 0; i < units.count && search->list->count <= search->limit; i++)
        if (dwarf_srclang(&units.dies[i]) != DW_LANG_Mips_Assembler)
            search_unit(search, &units.dies[i], inlines);
}

static void offer_names(struct target *target, struct suggestions *nearest)
{
    AUTO_FREE_LIST struct unit_list units = {0};
    size_t length, count;

    for (size_t i = 0; i < target->symbol_count; i++) {
        if (!target->symbols[i].is_code || starts_with(target->symbols[i].name, "__pfx_"))
            continue;

        const char *name = source_name(target, target->symbols[i].name);

        suggestions_offer(nearest, name);
        suggestions_offer(nearest, name_last_part(name, &length));
    }
    if (target->kind != TARGET_KERNEL)
        units = units_with_name(target, NULL);
    for (size_t i = 0; i < units.count; i++) {
        AUTO_FREE struct instance *instances = unit_instances(&units.dies[i], &count);

        for (size_t j = 0; j < count; j++)
            if (dwarf_diename(&instances[j].die))
                suggestions_offer(nearest, dwarf_diename(&instances[j].die));
    }
}

static int explain_absence(const struct function_search *search, struct error *error)
{
    struct target *target = search->target;
    const struct target_symbol *named = target_symbol_named(target, search->name);
    struct suggestions nearest = {.wanted = search->name};

    if (named && !named->is_code)
        return error_set(error, EINVAL, "%s is data, not a function", search->name);
    if (named && search->version && !search->symbols_found)
        return error_set(error, EINVAL,
                         "%s has no version %s in %s; 'weft probe -F' lists the versions",
                         search->name, search->version, target->name);
    if (search->file && !target_dwarf(target))
        return target_lacks_dwarf(target, "@FILE", error);
    if (search->file && search->symbols_found)
        return error_set(error, EINVAL, "%s is not defined in %s; leave out @%s to find it",
                         search->name, search->file, search->file);
    if (named && named->is_indirect)
        return error_set(
            error, EINVAL,
            "%s is an indirect function (IFUNC), whose implementations cannot be told "
            "from its code; probe one of them by name ('weft probe -F' lists the functions)",
            search->name);
    error_format(error, ENOENT, "no function '%s' in %s", search->name, target->name);
    offer_names(target, &nearest);
    suggestions_append(&nearest, error);
    if (!target_dwarf(target))
        error_append(error, "\ninlined%s functions need debuginfo: %s",
                     target->kind == TARGET_USER ? " and stripped" : "",
                     target_why_no_dwarf(target));
    else if (!nearest.count)
        error_append(error, "; 'weft probe -F' lists the functions");
    if (target->kind == TARGET_USER)
        target_mention_split_dwarf(target, error);
    return -ENOENT;
}

int places_of_functions(struct target *target, const struct probe_spec *spec, bool inlines,
                        size_t limit, struct place_list *list, struct error *error)
{
    struct function_search search = {target, spec->function, spec->file, NULL, limit, list, 0, 0};
    const char *at = strchr(spec->function, '@');

    if (target_load_symbols(target, error) < 0)
        return error_result(error);
    if (at) {
        search.name = arena_copy(&target->arena, spec->function, (size_t)(at - spec->function));
        search.version = at + strspn(at, "@");
    } else if (spec->file && !spec_names_source_file(spec->file)) {
        search.version = spec->file + strspn(spec->file, "@");
        search.file = NULL;
    }
    search_symbols(&search, false);
    if (!search.symbols_found)
        search_symbols(&search, true);
    if (!search.version && !search.name[name_base_length(search.name)] && (inlines || !list->count))
        search_dwarf(&search, inlines);
    return list->count ? 0 : explain_absence(&search, error);
}
