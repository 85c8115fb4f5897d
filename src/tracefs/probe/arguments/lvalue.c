/* Follows members, pointers and indices through types. */
#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "tracefs/probe/lvalue.h"
#include "tracefs/probe/units.h"

static const char *brief_name(struct probe_site *site, struct type type)
{
    struct text text = {0};

    type_add_brief_name(&text, type);
    return probe_take(site->arena, &text);
}

/* Looks into anonymous members and base classes too. `budget` bounds the walk. */
static bool find_member(const struct type *record, struct suggestions *nearest,
                        struct member *found, int *budget)
{
    size_t count = 0;
    AUTO_FREE struct member *members = --*budget > 0 ? type_members(record, &count) : NULL;
    bool has = false;

    for (size_t i = 0; i < count && !has; i++) {
        has = members[i].name && strcmp(members[i].name, nearest->wanted) == 0;
        *found = members[i];
        if (members[i].name)
            suggestions_offer(nearest, members[i].name);
    }
    for (size_t i = 0; i < count && !has; i++) {
        struct type inner = type_plain(members[i].type);

        has = !members[i].name && !members[i].is_virtual && type_is_record(&inner) &&
              find_member(&inner, nearest, found, budget);
        found->bit_offset += members[i].bit_offset;
    }
    return has;
}

void lvalue_dereference(struct probe_site *site, struct lvalue *lvalue)
{
    struct type pointer = type_plain(lvalue->type);
    struct fetch fetch =
        fetch_follow(site, storage_part(&lvalue->storage, lvalue->offset, pointer.size));

    lvalue->type = type_inner(&pointer);
    lvalue->user_memory |= lvalue->type.is_user_memory;
    fetch.user_memory = lvalue->user_memory && site->target->kind != TARGET_USER;
    lvalue->storage = storage_whole(fetch);
    lvalue->offset = 0;
}

static int follow_index(struct probe_site *site, struct lvalue *lvalue, int64_t index,
                        const char *path, struct error *error)
{
    struct type type = type_plain(lvalue->type);

    if (type.kind == TYPE_POINTER)
        lvalue_dereference(site, lvalue);
    else if (type.kind == TYPE_ARRAY)
        lvalue->type = type_inner(&type);
    else
        return error_set(error, EINVAL, "'%s' is %s, not an array or a pointer", path,
                         brief_name(site, lvalue->type));
    /* Old code ends a struct with an array of one, to mean any number. */
    if (type.count > 1 && (uint64_t)index >= type.count)
        return error_set(error, ERANGE,
                         "'%s' has %" PRIu64 " elements, so there is no [%" PRId64 "]", path,
                         type.count, index);

    uint64_t size = type_size(type_complete(site->target, lvalue->type));

    if (!size)
        return error_set(error, EINVAL,
                         "'%s' points to %s, whose size is unknown; read it as +OFFSET(%%REGISTER)",
                         path, brief_name(site, lvalue->type));
    lvalue->offset += (uint64_t)index * size;
    return 0;
}

static int follow_member(struct probe_site *site, struct lvalue *lvalue,
                         const struct access_step *step, const char *path, struct error *error)
{
    struct type type = type_plain(lvalue->type), before = lvalue->type;
    struct suggestions nearest = {.wanted = step->member};
    struct member member = {0};
    int budget = 16 * DEEPEST_NESTING;

    if (type.kind == TYPE_POINTER && !step->arrow && !type.is_reference)
        return error_set(error, EINVAL, "'%s' is a pointer; write %s->%s", path, path,
                         step->member);
    if (type_is_record(&type) && step->arrow)
        return error_set(error, EINVAL, "'%s' is not a pointer; write %s.%s", path, path,
                         step->member);
    if (type.kind == TYPE_POINTER)
        lvalue_dereference(site, lvalue);
    else if (type.kind == TYPE_ARRAY && step->arrow)
        lvalue->type = type_inner(&type);
    type = type_complete(site->target, lvalue->type);
    if (!type_is_record(&type) || type.is_declaration)
        return error_set(error, EINVAL, "'%s' is %s, which has no known members", path,
                         brief_name(site, before));
    if (!find_member(&type, &nearest, &member, &budget)) {
        error_format(error, EINVAL, "%s has no member '%s'", brief_name(site, lvalue->type),
                     step->member);
        suggestions_append(&nearest, error);
        if (!nearest.count)
            error_append(error, "; 'weft probe --layout' lists its members");
        return -EINVAL;
    }
    lvalue->type = member.type;
    lvalue->offset += member.bit_offset / 8;
    lvalue->bit_size = member.bit_size;
    lvalue->bit_shift = member.bit_offset % 8;
    return 0;
}

int lvalue_follow(struct probe_site *site, struct lvalue *lvalue,
                  const struct argument_spec *argument, struct error *error)
{
    const char *path = argument->variable;

    for (const struct access_step *step = argument->steps; step; step = step->next) {
        if ((step->member ? follow_member(site, lvalue, step, path, error)
                          : follow_index(site, lvalue, step->index, path, error)) < 0)
            return error_result(error);
        path = step->member ? probe_printf(site->arena, "%s%s%s", path, step->arrow ? "->" : ".",
                                           step->member)
                            : probe_printf(site->arena, "%s[%" PRId64 "]", path, step->index);
    }
    return 0;
}
