/* The functions in a compilation unit, and the attributes that describe them. */
#include <dwarf.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "tracefs/probe/units.h"

struct die_walk {
    struct instance *instances;
    size_t count;
    Dwarf_Die *later; /* what may hold functions, met inside a function */
    size_t later_count;
    bool types_hold_code;
};

bool unit_is_c(Dwarf_Die *die)
{
    enum {
        LANGUAGE_C17 = 0x2c
    };
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == LANGUAGE_C17;
}

bool instance_entry(Dwarf_Die *die, uint64_t *address)
{
    Dwarf_Addr base, end;

    return dwarf_entrypc(die, address) == 0 || dwarf_ranges(die, 0, &base, address, &end) > 0;
}

static bool is_container(const struct die_walk *walk, int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module ||
           (walk->types_hold_code &&
            (tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type));
}

static void walk_body(struct die_walk *walk, Dwarf_Die *parent, size_t outer, int depth)
{
    Dwarf_Die child;
    uint64_t entry;

    FOR_EACH_CHILD(&child, parent) {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_inlined_subroutine && outer != SIZE_MAX && instance_entry(&child, &entry))
            *ARRAY_PUSH(walk->instances, walk->count) = (struct instance){child, outer};
        if (tag == DW_TAG_subprogram || is_container(walk, tag))
            *ARRAY_PUSH(walk->later, walk->later_count) = child;
        else if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
                 depth < DEEPEST_NESTING)
            walk_body(walk, &child, outer, depth + 1);
    }
}

struct instance *unit_instances(Dwarf_Die *unit, size_t *count)
{
    struct die_walk walk = {.types_hold_code = !unit_is_c(unit)};

    walk_body(&walk, unit, SIZE_MAX, 0);
    for (size_t i = 0; i < walk.later_count; i++) {
        Dwarf_Die die = walk.later[i];
        size_t outer = SIZE_MAX;
        uint64_t entry;

        /* The linker leaves functions that it dropped at 0 or -1. */
        if (dwarf_tag(&die) == DW_TAG_subprogram && instance_entry(&die, &entry) && entry > 1 &&
            entry < UINT64_MAX - 1) {
            outer = walk.count;
            *ARRAY_PUSH(walk.instances, walk.count) = (struct instance){die, outer};
        }
        if (outer != SIZE_MAX || walk.types_hold_code)
            walk_body(&walk, &die, outer, 0);
    }
    free(walk.later);
    *count = walk.count;
    return walk.instances;
}

/* dwarf_decl_file() takes index 0 for "none", but DWARF 5 uses it. */
const char *die_file(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word index;
    Dwarf_Files *files;
    Dwarf_Half version;
    Dwarf_Die unit;

    if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &index) != 0 ||
        !dwarf_cu_die(found.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (index == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

int die_number(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word number;

    if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) != 0)
        return 0;
    return (int)MIN(number, INT32_MAX / 4);
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *result)
{
    Dwarf_Attribute found;

    return dwarf_formref_die(dwarf_attr(die, attribute, &found), result) != NULL;
}

static const char *after_dots(const char *path)
{
    for (const char *dots;
         (dots = strstr(path, "./")) && strspn(path, "./") > (size_t)(dots - path);)
        path = dots + 2;
    return path;
}

bool source_paths_match(const char *a, const char *b)
{
    if (!a || !b || a == b)
        return a && b;
    a = after_dots(a);
    b = after_dots(b);

    const char *longer = strlen(a) > strlen(b) ? a : b, *shorter = longer == a ? b : a;
    const char *end = longer + strlen(longer) - strlen(shorter);

    return strcmp(end, shorter) == 0 && (end == longer || end[-1] == '/' || *end == '/');
}

const char *die_build_dir(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die unit;

    return dwarf_formstring(
        dwarf_attr_integrate(dwarf_diecu(die, &unit, NULL, NULL), DW_AT_comp_dir, &attribute));
}

const char *source_path_within_build(Dwarf_Die *die, const char *path)
{
    const char *dir = die_build_dir(die);

    if (dir && starts_with(path, dir) && path[strlen(dir)] == '/')
        path += strlen(dir) + 1;
    return after_dots(path);
}
