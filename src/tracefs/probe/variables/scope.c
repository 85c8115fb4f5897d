#include "tracefs/probe/variables.h"

#include <bpf/btf.h>
#include <dwarf.h>

#include "base/alloc.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/units.h"

enum {
    DEEPEST_NAMESPACE = 4
};

const struct variable *variables_named(const struct variable_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].name, name) == 0)
            return &list->items[i];
    return NULL;
}

/* The compiler's copies of a function take other parameters than its source says. */
static bool is_clone(const struct probe_place *place)
{
    return place->symbol && place->symbol->name[name_base_length(place->symbol->name)];
}

static bool btf_function(struct probe_site *site, struct type *function)
{
    const char *name = site->place.symbol ? site->place.symbol->name : site->place.name;
    const struct btf_type *found =
        name && site->target->kind != TARGET_USER ? target_btf_function(site->target, name) : NULL;

    if (!found)
        return false;
    *function = type_from_btf(target_btf(site->target), found->type);
    return function->kind == TYPE_FUNCTION;
}

/* BTF has one function of each name, and does not say which. */
static bool is_ambiguous(const struct probe_site *site)
{
    return site->place.symbol && !target_symbol_is_unique(site->target, site->place.symbol);
}

bool site_function_type(struct probe_site *site, struct type *function)
{
    Dwarf_Die die = site->place.function;

    if (!site->place.has_function)
        return btf_function(site, function) && !is_ambiguous(site);
    die_reference(&die, DW_AT_abstract_origin, &die);
    *function = type_from_die(die);
    return function->kind == TYPE_FUNCTION;
}

static struct storage by_convention(struct probe_site *site, const char *name)
{
    struct storage storage = {0};
    struct type function;
    Dwarf_Die unit;
    size_t count = 0;

    if (is_clone(&site->place) || !site_function_type(site, &function) ||
        die_number(&site->place.function, DW_AT_calling_convention) > DW_CC_normal ||
        !dwarf_diecu(&site->place.function, &unit, NULL, NULL) ||
        dwarf_srclang(&unit) == DW_LANG_Go || dwarf_srclang(&unit) == DW_LANG_Rust)
        return storage;

    AUTO_FREE struct member *parameters = type_members(&function, &count);

    for (size_t i = 0; i < count; i++)
        if (parameters[i].name && strcmp(parameters[i].name, name) == 0)
            storage = storage_of_parameter(site, &function, i);
    return storage;
}

void site_settle(struct probe_site *site)
{
    Dwarf_Die child;

    if (!place_is_call_target(&site->place) || !site->place.has_function)
        return;
    FOR_EACH_CHILD(&child, &site->place.function) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || !dwarf_diename(&child) ||
            !storage_is_frame_slot(&child))
            continue;

        struct storage storage = by_convention(site, dwarf_diename(&child));

        if (!storage.count && place_after_prologue(&site->place, &site->place.address)) {
            site->place.at_entry = site->place.has_view = false;
            return;
        }
    }
}

static struct storage at_symbol(struct probe_site *site, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    const struct target_symbol *symbol =
        target_symbol_named(site->target, name ? name : dwarf_diename(die));

    return symbol && symbol->is_global ? storage_of_symbol(symbol) : (struct storage){0};
}

static void add_die(struct probe_site *site, Dwarf_Die *die, struct variable_list *list)
{
    int tag = dwarf_tag(die);
    const char *name =
        tag == DW_TAG_variable || tag == DW_TAG_formal_parameter ? dwarf_diename(die) : NULL;

    if (!name || variables_named(list, name))
        return;

    struct variable variable = {.name = name,
                                .type = type_of_die(die),
                                .is_parameter = tag == DW_TAG_formal_parameter,
                                .has_die = true,
                                .die = *die};

    /* At the entry, nothing has been stored in the frame yet. */
    if (dwarf_hasattr(die, DW_AT_declaration))
        variable.storage = at_symbol(site, die);
    else if (!place_is_call_target(&site->place) || !storage_is_frame_slot(die))
        variable.storage = storage_of_die(site, die);
    /* A parameter with no location at all may be one that callers leave unset. */
    if (variable.is_parameter && place_is_call_target(&site->place) && !variable.storage.count &&
        dwarf_hasattr(die, DW_AT_location))
        variable.storage = by_convention(site, name);
    if (variable.is_parameter && !variable.storage.count && site->target->machine == EM_386 &&
        storage_is_callers_slot(&site->place.function, die))
        variable.storage = storage_of_die(site, die);
    *ARRAY_PUSH(list->items, list->count) = variable;
}

static void add_block(struct probe_site *site, Dwarf_Die *block, struct variable_list *list,
                      int depth)
{
    Dwarf_Die child, origin;
    uint64_t entry;

    FOR_EACH_CHILD(&child, block)
        if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < DEEPEST_NESTING &&
            (dwarf_haspc(&child, site->place.address) > 0 || !instance_entry(&child, &entry)) &&
            !(site->place.at_entry && !site->place.line))
            add_block(site, &child, list, depth + 1);
    FOR_EACH_CHILD(&child, block)
        add_die(site, &child, list);
    /* Static variables, and what was optimised out, may be only in the function's description. */
    if (die_reference(block, DW_AT_abstract_origin, &origin))
        FOR_EACH_CHILD(&child, &origin)
            add_die(site, &child, list);
}

static int add_from_btf(struct probe_site *site, struct variable_list *list, struct error *error)
{
    struct type function;
    size_t count;

    if (!place_is_call_target(&site->place) || is_clone(&site->place) ||
        !btf_function(site, &function) || is_ambiguous(site)) {
        const char *why = site->target->kind == TARGET_USER     ? ""
                          : !place_is_call_target(&site->place) ? " (BTF covers only entries)"
                          : is_clone(&site->place) ? " (the compiler changed its parameters)"
                          : is_ambiguous(site)     ? " (several functions have this name)"
                                                   : " (BTF does not describe it)";

        return target_lacks_dwarf(site->target,
                                  probe_printf(site->arena, "a variable at %s%s",
                                               place_label(&site->place, site->arena), why),
                                  error);
    }

    AUTO_FREE struct member *parameters = type_members(&function, &count);

    for (size_t i = 0; i < count; i++)
        if (parameters[i].name)
            *ARRAY_PUSH(list->items, list->count) =
                (struct variable){.name = parameters[i].name,
                                  .type = parameters[i].type,
                                  .storage = storage_of_parameter(site, &function, i),
                                  .is_parameter = true};
    return 0;
}

int variables_of_scope(struct probe_site *site, struct variable_list *list, struct error *error)
{
    if (!site->place.has_function)
        return add_from_btf(site, list, error);
    if (site->place.has_scope)
        add_block(site, &site->place.scope, list, 0);
    return 0;
}

static size_t count_parameters(Dwarf_Die *parent, bool with_packs)
{
    size_t count = 0;
    Dwarf_Die child;

    FOR_EACH_CHILD(&child, parent) {
        count += dwarf_tag(&child) == DW_TAG_formal_parameter;
        if (with_packs && dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
            count += count_parameters(&child, false);
    }
    return count;
}

bool variables_lack_parameters(struct probe_site *site, const struct variable_list *list)
{
    Dwarf_Die function = site->place.scope;
    size_t listed = 0;

    if (!site->place.has_scope)
        return false;
    die_reference(&function, DW_AT_abstract_origin, &function);
    for (size_t i = 0; i < list->count; i++)
        listed += list->items[i].is_parameter;
    return listed < count_parameters(&function, true);
}

static bool is_wanted(Dwarf_Die *die, const char *wanted)
{
    const char *name = dwarf_tag(die) == DW_TAG_variable ? dwarf_diename(die) : NULL;

    return name && (!wanted || strcmp(name, wanted) == 0);
}

static void add_globals(struct probe_site *site, Dwarf_Die *parent, const char *name,
                        struct variable_list *list, int depth)
{
    Dwarf_Die child;

    /* A definition has a place; the declaration before it has none. */
    FOR_EACH_CHILD(&child, parent)
        if (is_wanted(&child, name) && !dwarf_hasattr(&child, DW_AT_declaration))
            add_die(site, &child, list);
    FOR_EACH_CHILD(&child, parent) {
        Dwarf_Die inner = child;

        if (is_wanted(&child, name))
            add_die(site, &child, list);
        else if (depth < DEEPEST_NAMESPACE && (dwarf_tag(&child) == DW_TAG_namespace ||
                                               (dwarf_tag(&child) == DW_TAG_imported_unit &&
                                                die_reference(&child, DW_AT_import, &inner))))
            add_globals(site, &inner, name, list, depth + 1);
    }
}

void variables_of_unit(struct probe_site *site, const char *name, struct variable_list *list)
{
    Dwarf_Die unit;

    if (site->place.has_function && dwarf_diecu(&site->place.function, &unit, NULL, NULL))
        add_globals(site, &unit, name, list, 0);
}

bool variable_is_available(struct probe_site *site, const struct variable *variable)
{
    struct type type = type_plain(variable->type);
    struct fetch fetch = storage_part(&variable->storage, 0, type.size);

    if (type_is_record(&type) || type.kind == TYPE_ARRAY)
        return storage_is_available(&variable->storage);
    if (type.kind == TYPE_POINTER)
        fetch = fetch.in_memory ? fetch : fetch_follow(site, fetch);
    return fetch_format(site, &fetch) != NULL;
}
