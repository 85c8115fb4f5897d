/* Lists all of a target's types, or its variables. */
#include <bpf/btf.h>
#include <dwarf.h>

#include "base/alloc.h"
#include "tracefs/probe/type.h"
#include "tracefs/probe/units.h"

struct catalog_walk {
    struct target *target;
    struct catalog_entries *entries;
    bool wants_variables, wants_statics;
    struct map known;
};

/* Two files may each have a struct of their own under one name. */
static void add_entry(struct catalog_walk *walk, const char *scope, const char *name,
                      struct catalog_entry entry, uint64_t mark)
{
    uint64_t key = hash_bytes(name, strlen(name), hash_bytes(scope, strlen(scope), mark));

    if (map_put(&walk->known, key, walk))
        return;
    entry.name = *scope ? probe_printf(&walk->target->arena, "%s%s", scope, name) : name;
    *ARRAY_PUSH(walk->entries->items, walk->entries->count) = entry;
}

static void add_type(struct catalog_walk *walk, const char *scope, struct type type)
{
    const char *name = type.name;
    struct type inner = type.kind == TYPE_TYPEDEF ? type_inner(&type) : type;

    if ((type_is_record(&inner) || inner.kind == TYPE_ENUM) && !inner.name) {
        type = inner;
        type.name = name;
    }
    if (name && !type.is_declaration)
        add_entry(walk, scope, name, (struct catalog_entry){.type = type},
                  type.size << 8 | type.kind);
}

static void add_variable(struct catalog_walk *walk, const char *scope, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die), *file = die_file(die, DW_AT_decl_file);
    bool is_external = dwarf_hasattr_integrate(die, DW_AT_external);

    if (name && dwarf_hasattr(die, DW_AT_location) && (is_external || walk->wants_statics))
        add_entry(walk, scope, name,
                  (struct catalog_entry){.type = type_of_die(die), .variable = *die},
                  is_external || !file ? 0 : hash_bytes(file, strlen(file), 0));
}

/* gcc defines a namespace's or a class's variable outside it, and refers to its declaration. */
static void note_declaration(struct catalog_walk *walk, const char *scope, Dwarf_Die *die)
{
    if (*scope)
        map_put(&walk->known, (uintptr_t)die->addr, (void *)scope);
}

static void walk_scope(struct catalog_walk *walk, Dwarf_Die *parent, const char *scope, int depth)
{
    Dwarf_Die child, declaration;

    FOR_EACH_CHILD(&child, parent) {
        int tag = dwarf_tag(&child);
        bool is_record =
            tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;

        if (!walk->wants_variables &&
            (is_record || tag == DW_TAG_enumeration_type || tag == DW_TAG_typedef))
            add_type(walk, scope, type_from_die(child));
        if (walk->wants_variables && (tag == DW_TAG_variable || tag == DW_TAG_member) &&
            dwarf_hasattr(&child, DW_AT_declaration))
            note_declaration(walk, scope, &child);
        else if (walk->wants_variables && tag == DW_TAG_variable)
            add_variable(walk,
                         die_reference(&child, DW_AT_specification, &declaration)
                             ? map_get(&walk->known, (uintptr_t)declaration.addr) ?: scope
                             : scope,
                         &child);
        if (depth == DEEPEST_NESTING ||
            !(tag == DW_TAG_namespace || (is_record && !unit_is_c(&child))))
            continue;

        const char *name = dwarf_diename(&child);

        walk_scope(walk, &child,
                   name ? probe_printf(&walk->target->arena, "%s%s::", scope, name) : scope,
                   depth + 1);
    }
}

static void walk_dwarf(struct catalog_walk *walk, Dwarf *dwarf)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die die, split;

    while (dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, &split) == 0)
        walk_scope(walk, split.addr && dwarf_tag(&split) == DW_TAG_compile_unit ? &split : &die, "",
                   0);
}

static int by_name(const void *left, const void *right)
{
    const struct catalog_entry *a = left, *b = right;

    return strcmp(a->name, b->name)
               ?: a->type.kind != b->type.kind ? (int)a->type.kind - (int)b->type.kind
              : a->type.size < b->type.size    ? -1
                                               : a->type.size > b->type.size;
}

static int walk_target(struct catalog_walk walk, const char *what, struct error *error)
{
    struct target *target = walk.target;
    bool prefers_btf = target->kind != TARGET_USER && !target->file;
    const struct btf *btf =
        !walk.wants_variables && (prefers_btf || !target_dwarf(target)) ? target_btf(target) : NULL;
    const struct btf *base = btf ? btf__base_btf(btf) : NULL;

    if (!btf && !target_dwarf(target))
        return target_lacks_dwarf(target, what, error);
    for (uint32_t id = base ? btf__type_cnt(base) : 1; btf && id < btf__type_cnt(btf); id++) {
        struct type type = type_from_btf(btf, id);

        if (type_is_record(&type) || type.kind == TYPE_ENUM || type.kind == TYPE_TYPEDEF)
            add_type(&walk, "", type);
    }
    if (!btf) {
        walk_dwarf(&walk, target->dwarf);
        walk_dwarf(&walk, target->info.shared);
    }
    map_free(&walk.known, NULL);
    if (walk.entries->count)
        qsort(walk.entries->items, walk.entries->count, sizeof(*walk.entries->items), by_name);
    return 0;
}

int catalog_of_types(struct target *target, struct catalog_entries *types, struct error *error)
{
    return walk_target((struct catalog_walk){target, .entries = types}, "a list of types", error);
}

int catalog_of_variables(struct target *target, bool statics, struct catalog_entries *variables,
                         struct error *error)
{
    return walk_target((struct catalog_walk){target, variables, true, .wants_statics = statics},
                       "a list of variables", error);
}
