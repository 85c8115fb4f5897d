/* Finds a struct by its name. */
#include <bpf/btf.h>
#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "tracefs/probe/type.h"
#include "tracefs/probe/units.h"

struct type_search {
    const char *name;
    struct type found;
    struct type other; /* of the right name, but no definition of a struct */
    struct suggestions nearest;
};

static bool consider(struct type_search *search, struct type type)
{
    struct type plain = type_plain(type);

    if (!type_is_record(&plain) || plain.is_declaration) {
        search->other = plain;
        return false;
    }
    search->found = plain;
    search->found.name = plain.name ? plain.name : type.name;
    return true;
}

static bool search_btf(struct type_search *search, const struct btf *btf)
{
    /* From the end, so that a module's own types come first. */
    for (uint32_t id = btf ? btf__type_cnt(btf) : 0; id-- > 1;) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        const char *name = btf__name_by_offset(btf, type->name_off);

        if (!name || !(btf_is_composite(type) || btf_is_typedef(type)))
            continue;
        if (strcmp(name, search->name) != 0)
            suggestions_offer(&search->nearest, name);
        else if (consider(search, type_from_btf(btf, id)))
            return true;
    }
    return false;
}

/* `wanted` is what remains of a name such as "app::parser" inside the scope. */
static bool search_scope(struct type_search *search, Dwarf_Die *scope, const char *wanted,
                         int depth)
{
    Dwarf_Die child;

    FOR_EACH_CHILD(&child, scope) {
        int tag = dwarf_tag(&child);
        bool record =
            tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;

        if (!record && tag != DW_TAG_typedef && tag != DW_TAG_namespace)
            continue;

        const char *name = dwarf_diename(&child);
        size_t length = name ? strlen(name) : 0;
        bool begins = name && strncmp(wanted, name, length) == 0;

        if (begins && !wanted[length] && tag != DW_TAG_namespace) {
            if (consider(search, type_from_die(child)))
                return true;
        } else if (name) {
            suggestions_offer(&search->nearest, name);
        }
        begins = begins && starts_with(wanted + length, "::");
        if ((tag == DW_TAG_namespace || begins) && depth < DEEPEST_NESTING &&
            search_scope(search, &child, begins ? wanted + length + 2 : wanted, depth + 1))
            return true;
    }
    return false;
}

static bool search_dwarf(struct type_search *search, struct target *target)
{
    AUTO_FREE_LIST struct unit_list units = units_with_name(target, search->name);
    bool found = false;
    Dwarf_Die unit;
    Dwarf_Off next;
    size_t header;

    for (size_t i = 0; i < units.count && !found; i++)
        found = search_scope(search, &units.dies[i], search->name, 0);
    for (Dwarf_Off at = 0;
         !found && target->info.shared &&
         dwarf_nextcu(target->info.shared, at, &next, &header, NULL, NULL, NULL) == 0;
         at = next)
        found = dwarf_offdie(target->info.shared, at + header, &unit) &&
                search_scope(search, &unit, search->name, 0);
    return found;
}

static const char *without_keyword(const char *name)
{
    static const char *const keywords[] = {"struct", "union", "class"};

    name += strspn(name, " ");
    for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
        if (starts_with(name, keywords[i]) && strchr(" ", name[strlen(keywords[i])]))
            name += strlen(keywords[i]);
    return name + strspn(name, " ");
}

int type_find_record(struct target *target, const char *name, struct type *type,
                     struct error *error)
{
    char *bare = probe_strdup(&target->arena, without_keyword(name));
    struct type_search search = {.name = bare, .nearest.wanted = bare};
    bool btf_first = target->kind != TARGET_USER && !target->file;

    if (check_typography(name, error) < 0)
        return -EINVAL;
    for (size_t length = strlen(bare); length && strchr(" *\r\n", bare[length - 1]);)
        bare[--length] = '\0';
    if (!*bare)
        return error_set(error, EINVAL, "the name of the struct is empty");
    if ((btf_first && search_btf(&search, target_btf(target))) || search_dwarf(&search, target) ||
        (!btf_first && search_btf(&search, target_btf(target)))) {
        *type = search.found;
        return 0;
    }
    if (!target->dwarf && !target->btf)
        return target_lacks_dwarf(target, "a struct's layout", error);
    if (search.other.kind != TYPE_VOID)
        return error_set(error, EINVAL, "%s is %s in %s", bare,
                         search.other.is_declaration ? "only declared" : "not a struct or a union",
                         target->name);
    error_format(error, ENOENT, "no struct or union '%s' in %s", bare, target->name);
    suggestions_append(&search.nearest, error);
    target_mention_split_dwarf(target, error);
    return -ENOENT;
}

struct type type_complete(struct target *target, struct type type)
{
    type = type_plain(type);
    if (type.is_declaration && type.name)
        type_find_record(target, type.name, &type, IGNORED_ERROR);
    return type;
}
