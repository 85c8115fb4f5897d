/* Finds the functions that take a pointer to a struct. */
#include <bpf/btf.h>
#include <dwarf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "tracefs/probe/members.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/progress.h"
#include "tracefs/probe/variables.h"

static bool points_to(struct type type, const struct type *record)
{
    type = type_plain(type);
    if (type.kind != TYPE_POINTER)
        return false;
    type = type_inner(&type);

    struct type plain = type_plain(type);

    /* A struct without a name goes by its typedef's. */
    for (int depth = 0; !plain.name && type.kind >= TYPE_TYPEDEF && depth < DEEPEST_NESTING;
         depth++) {
        if (type.kind == TYPE_TYPEDEF && type.name && strcmp(type.name, record->name) == 0)
            return type_is_record(&plain);
        type = type_inner(&type);
    }
    return plain.kind == record->kind && plain.name && strcmp(plain.name, record->name) == 0;
}

/* The name of the function's first parameter that points to the record; NULL if it has none. */
static const char *object_of(struct type function, const struct type *record)
{
    size_t count;
    AUTO_FREE struct member *parameters = type_members(&function, &count);

    for (size_t i = 0; i < count; i++)
        if (points_to(parameters[i].type, record))
            return parameters[i].name ?: parameters[i].is_artificial ? "this" : "";
    return NULL;
}

static bool is_wanted(const char *filter, const char *name)
{
    return name && (!filter || name_filter_matches(filter, name, IGNORED_ERROR) > 0);
}

static void search_btf(struct target *target, const struct type *record, const char *filter,
                       struct place_list *list)
{
    const struct btf *btf = record->btf;
    struct map names = {0};

    for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        const char *name = btf__name_by_offset(btf, type->name_off);

        if (btf_is_func(type) && object_of(type_from_btf(btf, type->type), record) &&
            is_wanted(filter, name))
            map_put(&names, hash_bytes(name, strlen(name), 0), (void *)name);
    }
    for (size_t i = 0; i < target->symbol_count; i++) {
        const struct target_symbol *symbol = &target->symbols[i];
        const char *name = map_get(&names, hash_bytes(symbol->name, strlen(symbol->name), 0));

        if (name && symbol->is_code && strcmp(name, symbol->name) == 0 &&
            target_symbol_is_unique(target, symbol))
            *ARRAY_PUSH(list->items, list->count) = (struct probe_place){
                .address = symbol->address, .name = name, .symbol = symbol, .at_entry = true};
    }
    map_free(&names, NULL);
}

static void search_unit(struct target *target, Dwarf_Die *unit, const struct type *record,
                        const char *filter, struct place_list *list)
{
    size_t count;
    AUTO_FREE struct instance *instances = unit_instances(unit, &count);

    for (size_t i = 0; i < count; i++) {
        struct probe_place place = place_of_instance(instances, i);
        Dwarf_Die origin = place.scope;
        bool known = false;

        die_reference(&origin, DW_AT_abstract_origin, &origin);
        place.name = dwarf_diename(&origin);
        if (place.inlined || !is_wanted(filter, place.name) ||
            !object_of(type_from_die(origin), record) ||
            !instance_entry(&place.scope, &place.address))
            continue;
        place.symbol = target_symbol_at(target, place.address, true);
        for (size_t j = 0; j < list->count; j++)
            known |= list->items[j].address == place.address;
        if (!known && !(place.symbol && strstr(place.symbol->name, ".part.")))
            *ARRAY_PUSH(list->items, list->count) = place;
    }
}

/* Each method names its pointer in its own way, so each gets its own arguments. */
static int define_with_members(struct target *target, const struct type *record,
                               const struct place_list *places,
                               const struct resolve_options *options,
                               struct probe_definitions *list, struct error *error)
{
    SCOPED(name_list_free) struct name_list members = {0};
    struct probe_refusals refusals = {0};
    int result = members_expand(record, options->members, &members, error);

    for (size_t i = 0; i < places->count && result == 0; i++) {
        struct probe_site site = {target, places->items[i], &list->arena};
        SCOPED(probe_spec_free) struct probe_spec spec = {.point = "a method"};
        size_t before = list->count;
        struct type function;
        const char *object =
            site_function_type(&site, &function) ? object_of(function, record) : NULL;

        result = object && *object
                     ? members_as_arguments(&members, object, &spec, error)
                     : error_set(error, ENODATA, "%s does not name its pointer", site.place.name);
        if (result == 0)
            result = define_places(target, &spec, &(struct place_list){&site.place, 1}, options,
                                   list, error);
        if (result == 0)
            list->items[before].optional = places->count > 1;
        if ((result == -ENODATA || result == -ENOENT) &&
            refusals.counts[REFUSED_NO_OBJECT] + 1 < places->count) {
            probe_refusals_add(&refusals, REFUSED_NO_OBJECT, site.place.name);
            list->count = before;
            result = 0;
        }
    }
    if (result == 0)
        probe_refusals_report(&refusals, places->count);
    return result;
}

int probe_resolve_methods(struct target *target, const char *type,
                          const struct resolve_options *options, struct probe_definitions *list,
                          struct error *error)
{
    struct argument_spec parameters = {.expression = "$params"};
    struct probe_spec spec = {.point = "a method", .arguments = &parameters, .argument_count = 1};
    AUTO_FREE_LIST struct place_list places = {0};
    struct type record;
    const char *filter = options->method_filter;

    if (options->pairs && target->is_go)
        return refuse_go(target, options, error);
    if ((filter && name_filter_matches(filter, "", error) < 0) ||
        type_find_record(target, type, &record, error) < 0)
        return error_result(error);
    /* BTF has all that is needed, and kallsyms is quicker to read than a vmlinux. */
    target->dwarf_tried |= record.btf != NULL;
    if (target_load_symbols(target, error) < 0)
        return error_result(error);
    if (record.btf) {
        search_btf(target, &record, filter, &places);
    } else {
        AUTO_FREE_LIST struct unit_list units = units_with_name(target, record.name);

        for (size_t i = 0; i < units.count; i++)
            search_unit(target, &units.dies[i], &record, filter, &places);
    }

    if (!places.count)
        return error_set(error, ENOENT,
                         "no function%s%s in %s takes a pointer to %s, unless inlined",
                         filter ? " " : "", filter ?: "", target->name, record.name);
    if (places.count > options->max_probes)
        return error_set(error, E2BIG,
                         "%zu functions take a pointer to %s, which is more than the limit of "
                         "%" PRIu64 "; give --max-probes %zu to trace them all, or choose "
                         "some with %s:GLOB",
                         places.count, record.name, options->max_probes, places.count, type);
    if (options->members)
        return define_with_members(target, &record, &places, options, list, error);
    return define_places(target, &spec, &places, options, list, error);
}
