/*
 * Finds where a C++ object has its virtual bases. DWARF only says how to ask a live object's
 * vtable, so they are placed by the Itanium C++ ABI's rules, and checked against the class's size.
 */
#include <dwarf.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "tracefs/probe/type.h"
#include "tracefs/probe/units.h"

enum {
    MAX_CLASS_VISITS = 1 << 14 /* damaged files can hold cycles */
};

/* A class without its virtual bases, as it lies inside a derived class. */
struct base_shape {
    uint64_t size, alignment, full_alignment; /* the last includes the virtual bases */
    bool is_plain; /* POD, so that nothing is put in the padding at its end */
    bool is_dynamic, has_virtual_bases;
    bool borrows_vptr; /* from a virtual base that holds nothing else: its primary base */
};

struct virtual_base {
    struct member member;
    struct base_shape shape;
    bool is_primary; /* shares the offset of the class that borrows its vptr */
    size_t holder;   /* then the virtual base that holds that class, or SIZE_MAX for none */
};

struct class_walk {
    struct target *target;
    uint64_t word;
    int visits;
    bool is_unsure;
    struct virtual_base *bases; /* in the order of a depth-first walk */
    size_t count;
};

static struct member *members_of(struct class_walk *walk, const struct type *class, size_t *count)
{
    *count = 0;
    walk->is_unsure |= ++walk->visits > MAX_CLASS_VISITS || class->is_declaration;
    return walk->visits > MAX_CLASS_VISITS ? NULL : type_members(class, count);
}

/* Whether it has hidden data, or a constructor, a destructor or an assignment that does any work.
 */
static bool has_class_features(const struct type *class)
{
    Dwarf_Die parent = class->die, child;
    size_t length = class->name ? strcspn(class->name, "<") : 0;

    FOR_EACH_CHILD(&child, &parent) {
        const char *name = dwarf_diename(&child) ?: "";
        int access = die_number(&child, DW_AT_accessibility)
                         ?: class->is_class ? DW_ACCESS_private
                                            : DW_ACCESS_public;

        if (dwarf_tag(&child) == DW_TAG_member && !dwarf_hasattr(&child, DW_AT_declaration) &&
            access != DW_ACCESS_public)
            return true;
        if (dwarf_tag(&child) == DW_TAG_subprogram &&
            die_number(&child, DW_AT_defaulted) != DW_DEFAULTED_in_class &&
            (*name == '~' || strcmp(name, "operator=") == 0 ||
             (length && strcspn(name, "<") == length && strncmp(name, class->name, length) == 0)))
            return true;
    }
    return false;
}

static struct base_shape shape_of(struct class_walk *walk, struct type type, int depth)
{
    type = type_plain(type);
    for (; type.kind == TYPE_ARRAY && depth < DEEPEST_NESTING; depth++)
        type = type_plain(type_inner(&type));
    type = type_complete(walk->target, type);

    uint64_t natural =
        type.member_of || (walk->word == 4 && type.size > 4) ? walk->word : MAX(type.size, 1);
    struct base_shape shape = {type.size, natural, natural, .is_plain = !type.is_reference};

    if (!type_is_record(&type) || depth >= DEEPEST_NESTING)
        return shape;

    size_t count;
    struct member *members = members_of(walk, &type, &count);
    bool has_vptr = false;

    shape = (struct base_shape){0, 1, 1, .is_plain = !has_class_features(&type)};
    for (const struct member *member = members; member < members + count; member++) {
        struct base_shape part = shape_of(walk, member->type, depth + 1);
        uint64_t size =
            member->is_base ? part.size : type_size(type_complete(walk->target, member->type));

        shape.is_plain &= part.is_plain && !member->is_base && !member->is_artificial;
        shape.has_virtual_bases |=
            member->is_virtual || (member->is_base && part.has_virtual_bases);
        shape.full_alignment =
            MAX(shape.full_alignment, MAX(part.full_alignment, member->alignment));
        if (member->is_virtual)
            continue;
        has_vptr |= member->is_artificial || (member->is_base && part.is_dynamic);
        shape.alignment =
            MAX(shape.alignment,
                member->is_base ? part.alignment : MAX(part.full_alignment, member->alignment));
        if (size)
            shape.size =
                MAX(shape.size, (member->bit_offset + (member->bit_size ?: size * 8) + 7) / 8);
    }
    free(members);
    shape.is_dynamic = has_vptr || shape.has_virtual_bases;
    shape.borrows_vptr = shape.is_dynamic && !has_vptr;
    if (shape.borrows_vptr) {
        shape.size = MAX(shape.size, walk->word);
        shape.alignment = MAX(shape.alignment, walk->word);
    }
    if ((uint64_t)die_number(&type.die, DW_AT_alignment) > shape.full_alignment)
        shape.alignment = shape.full_alignment = (uint64_t)die_number(&type.die, DW_AT_alignment);
    if (shape.is_plain && shape.size)
        shape.size = type.size;
    return shape;
}

static size_t index_of(const struct class_walk *walk, const struct type *class)
{
    size_t i = 0;

    while (i < walk->count && walk->bases[i].member.type.die.addr != class->die.addr)
        i++;
    return i;
}

static void claim(struct class_walk *walk, const struct type *primary, size_t holder,
                  uint64_t bit_offset)
{
    size_t i = index_of(walk, primary);

    if (i == walk->count || walk->bases[i].is_primary)
        return;
    walk->bases[i].is_primary = true;
    walk->bases[i].holder = holder;
    walk->bases[i].member.bit_offset = bit_offset;
}

static bool find_primary(struct class_walk *walk, const struct type *class, struct type *primary,
                         int depth);

/*
 * Adds the virtual bases below a class that is at `bit_offset` in the virtual base `holder`. With
 * `claims`, they are all known, and each primary one is given to the first class that borrows it.
 */
static void visit_bases(struct class_walk *walk, const struct type *class, bool claims,
                        size_t holder, uint64_t bit_offset, int depth)
{
    size_t count = 0;
    AUTO_FREE struct member *members =
        depth < DEEPEST_NESTING ? members_of(walk, class, &count) : NULL;

    for (struct member *member = members; member < members + count; member++) {
        struct type primary;

        if (!member->is_base)
            continue;
        member->type = type_complete(walk->target, member->type);

        size_t own = member->is_virtual ? index_of(walk, &member->type) : holder;
        uint64_t offset = member->is_virtual ? 0 : bit_offset + member->bit_offset;

        if (member->is_virtual && own == walk->count)
            *ARRAY_PUSH(walk->bases, walk->count) = (struct virtual_base){
                .member = *member, .shape = shape_of(walk, member->type, depth)};
        if (claims && find_primary(walk, &member->type, &primary, depth + 1))
            claim(walk, &primary, own, offset);
        visit_bases(walk, &member->type, claims, own, offset, depth + 1);
    }
}

/* The first virtual base that is only a vptr; if it can, one that no other base borrows. */
static bool find_primary(struct class_walk *walk, const struct type *class, struct type *primary,
                         int depth)
{
    if (!shape_of(walk, *class, depth).borrows_vptr)
        return false;

    struct class_walk own = {walk->target, walk->word, .visits = walk->visits};
    const struct virtual_base *best = NULL;

    visit_bases(&own, class, false, SIZE_MAX, 0, depth);
    visit_bases(&own, class, true, SIZE_MAX, 0, depth);
    for (const struct virtual_base *base = own.bases; base < own.bases + own.count; base++)
        if (base->shape.is_dynamic && base->shape.size == walk->word &&
            (!best || (best->is_primary && !base->is_primary)))
            best = base;
    if (best)
        *primary = best->member.type;
    walk->visits = own.visits;
    walk->is_unsure |= own.is_unsure || !best;
    free(own.bases);
    return best != NULL;
}

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static void place_virtual_bases(struct class_walk *walk, const struct type *class,
                                struct base_shape shape)
{
    uint64_t end = shape.size;
    struct type primary;

    visit_bases(walk, class, false, SIZE_MAX, 0, 0);
    if (find_primary(walk, class, &primary, 0))
        claim(walk, &primary, SIZE_MAX, 0);
    visit_bases(walk, class, true, SIZE_MAX, 0, 0);
    for (struct virtual_base *base = walk->bases; base < walk->bases + walk->count; base++) {
        if (base->is_primary || !base->shape.size)
            continue;
        end = round_up(end, base->shape.alignment);
        base->member.bit_offset = end * 8;
        end += base->shape.size;
    }
    walk->is_unsure |= round_up(end, shape.full_alignment) != class->size;
}

static struct class_walk begin_walk(struct target *target)
{
    return (struct class_walk){
        target, .word = target->machine == EM_386 || target->machine == EM_ARM ? 4 : 8};
}

struct member *class_members(struct target *target, const struct type *class, size_t *count)
{
    struct member *members = type_members(class, count);
    struct class_walk walk = begin_walk(target);
    bool has_bases = false;
    size_t kept = 0;

    for (size_t i = 0; i < *count; i++) {
        has_bases |= members[i].is_base;
        if (!members[i].is_virtual)
            members[kept++] = members[i];
    }
    *count = kept;
    if (has_bases)
        place_virtual_bases(&walk, class, shape_of(&walk, *class, 0));
    for (size_t i = 0; i < walk.count; i++) {
        struct member member = walk.bases[i].member;

        for (size_t at = i, steps = 0;
             walk.bases[at].is_primary && walk.bases[at].holder < walk.count && steps < walk.count;
             steps++) {
            at = walk.bases[at].holder;
            member.bit_offset += walk.bases[at].member.bit_offset;
        }
        member.bit_offset = walk.is_unsure ? UNKNOWN_OFFSET : member.bit_offset;
        *ARRAY_PUSH(members, *count) = member;
    }
    free(walk.bases);
    return members;
}

uint64_t class_member_size(struct target *target, const struct member *member)
{
    struct class_walk walk = begin_walk(target);
    struct base_shape shape =
        member->is_base ? shape_of(&walk, member->type, 0) : (struct base_shape){0};

    return shape.has_virtual_bases ? shape.size : type_size(type_complete(target, member->type));
}
