/* Works out what each member of a struct needs, from its type and from where it lies. */
#include <dwarf.h>
#include <errno.h>

#include "base/alloc.h"
#include "tracefs/probe/type.h"
#include "tracefs/probe/units.h"

enum {
    MAX_TYPE_VISITS = 1 << 16, /* damaged files can hold cycles */
    MAX_PACKED_MEMBERS = 4096,
    LARGEST_ALIGNMENT = 1 << 28,
};

#define LARGEST_STRUCT (UINT64_C(1) << 40)

struct alignment_walk {
    struct target *target;
    int visits, depth;
};

static uint64_t round_up(uint64_t number, uint64_t unit)
{
    return (number + unit - 1) / unit * unit;
}

static uint64_t declared_alignment(struct type *type)
{
    return type->btf ? 0
                     : MIN((unsigned)die_number(&type->die, DW_AT_alignment),
                           (unsigned)LARGEST_ALIGNMENT);
}

/* The least alignment above `own` that takes `end` up to `next`; `own` if there is none. */
static uint64_t explain_gap(uint64_t end, uint64_t next, uint64_t own)
{
    for (uint64_t alignment = own; alignment <= LARGEST_ALIGNMENT; alignment *= 2)
        if (round_up(end, alignment) == next)
            return alignment;
    return own;
}

static bool read_record(struct alignment_walk *walk, const struct type *record,
                        struct packing *packing);

static uint64_t alignment_of(struct alignment_walk *walk, struct type type)
{
    bool is_atomic = false;

    for (int depth = 0; depth < DEEPEST_NESTING; depth++, type = type_inner(&type)) {
        if (declared_alignment(&type))
            return declared_alignment(&type);
        if (!type.btf && type.kind == TYPE_ARRAY && dwarf_hasattr(&type.die, DW_AT_GNU_vector))
            return MIN(MAX(type_size(type), 1), 64);
        is_atomic |=
            !type.btf && type.kind == TYPE_QUALIFIER && dwarf_tag(&type.die) == DW_TAG_atomic_type;
        if (type.kind != TYPE_ARRAY && type.kind < TYPE_TYPEDEF)
            break;
    }
    type = type_complete(walk->target, type);

    uint64_t size = MAX(type.size, 1), word = walk->target->machine == EM_386 ? 4 : 8;

    if (type_is_record(&type) && !(is_atomic && size <= 16 && !(size & (size - 1)))) {
        SCOPED(packing_free) struct packing inner = {0};

        read_record(walk, &type, &inner);
        return MAX(inner.alignment, 1);
    }
    if (type.member_of || (word == 4 && size > 4 && size < 16 && !is_atomic))
        return word;
    if (type.kind == TYPE_FLOAT && strstr(type.name ?: "", "complex"))
        size /= 2;
    return MIN(MAX(size & -size, 1), 16);
}

static int by_offset(const void *left, const void *right)
{
    const struct member *a = left, *b = right;

    if (a->bit_offset != b->bit_offset)
        return a->bit_offset < b->bit_offset ? -1 : 1;
    return a->value < b->value ? -1 : 1;
}

/* The most that a member is aligned to, if an attribute or a pragma has packed the struct. */
static uint64_t packing_limit(const struct packing *packing, uint64_t size)
{
    uint64_t limit = LARGEST_ALIGNMENT;

    for (size_t i = 0; i < packing->count; i++) {
        const struct member *member = &packing->members[i];
        uint64_t own = packing->own_alignments[i];

        if (member->bit_size &&
            member->bit_offset % (own * 8) + member->bit_size > packing->sizes[i] * 8)
            return 1;
        while ((size % MIN(own, limit) ||
                (!member->bit_size && member->bit_offset / 8 % MIN(own, limit))))
            limit = MIN(own, limit) / 2;
    }
    return limit;
}

/* BTF has no attributes, so there a gap that the types do not explain shows one. */
static void settle_alignments(struct packing *packing, struct type record)
{
    uint64_t limit = packing_limit(packing, record.size), end = 0, used = 0;

    packing->is_packed = limit < LARGEST_ALIGNMENT;
    packing->alignment = MAX(declared_alignment(&record), 1);
    for (size_t i = 0; i < packing->count; i++) {
        struct member *member = &packing->members[i];
        uint64_t own = MIN(packing->own_alignments[i], limit),
                 bits = member->bit_size ?: packing->sizes[i] * 8;
        uint64_t wanted = MAX(own, MIN(member->alignment, (uint32_t)LARGEST_ALIGNMENT));

        if (record.btf && !member->bit_size)
            wanted = explain_gap((end + 7) / 8, member->bit_offset / 8, own);
        packing->drops_padding |= member->bit_offset > round_up(end, wanted * 8);
        member->alignment = (uint32_t)wanted;
        packing->alignment = MAX(packing->alignment, wanted);
        used += member->bit_offset + bits -
                MIN(MAX(end, member->bit_offset), member->bit_offset + bits);
        end = MAX(end, member->bit_offset + bits);
    }
    end = MIN((end + 7) / 8, record.size);
    if (record.btf)
        packing->alignment = explain_gap(end, record.size, packing->alignment);
    packing->drops_padding |= end && record.size > round_up(end, packing->alignment);
    packing->used = MIN((used + 7) / 8, record.size);
    packing->padding = record.size - end;
}

static bool read_record(struct alignment_walk *walk, const struct type *record,
                        struct packing *packing)
{
    bool is_whole = !record->is_declaration && record->size < LARGEST_STRUCT;

    if (++walk->visits > MAX_TYPE_VISITS || walk->depth == DEEPEST_NESTING)
        return false;
    walk->depth++;
    packing->members = class_members(walk->target, record, &packing->count);
    packing->sizes = xcalloc(packing->count + 1, sizeof(*packing->sizes));
    packing->own_alignments = xcalloc(packing->count + 1, sizeof(*packing->own_alignments));
    packing->size = record->size;
    for (size_t i = 0; i < packing->count; i++)
        packing->members[i].value = (int64_t)i; /* keeps the sort stable */
    if (packing->count)
        qsort(packing->members, packing->count, sizeof(*packing->members), by_offset);
    for (size_t i = 0; i < packing->count; i++) {
        const struct member *member = &packing->members[i];

        packing->sizes[i] = class_member_size(walk->target, member);
        packing->own_alignments[i] = alignment_of(walk, member->type);
        is_whole &= !member->is_virtual && packing->sizes[i] < LARGEST_STRUCT &&
                    member->bit_offset <= record->size * 8 &&
                    (packing->sizes[i] || !type_plain(member->type).is_declaration);
    }
    walk->depth--;
    settle_alignments(packing, *record);
    return is_whole && walk->visits <= MAX_TYPE_VISITS;
}

/* Old code ends a struct with an array of one, to mean any number. */
static bool is_open_ended(struct type type, int depth)
{
    size_t count;

    type = type_plain(type);
    if (type.kind == TYPE_ARRAY)
        return type.count <= 1;

    AUTO_FREE struct member *members = type_members(&type, &count);

    for (size_t i = type.kind == TYPE_UNION ? 0 : count - 1;
         type_is_record(&type) && i < count && depth < 4; i++)
        if (is_open_ended(members[i].type, depth + 1))
            return true;
    return false;
}

int packing_read(struct target *target, const struct type *record, struct packing *packing,
                 struct error *error)
{
    if (record->kind == TYPE_UNION)
        return error_set(error, EINVAL, "%s is a union, whose order does not matter", record->name);
    if (!read_record(&(struct alignment_walk){.target = target}, record, packing))
        return error_set(error, EINVAL,
                         "%s has a virtual base, or a member whose size the debuginfo leaves open, "
                         "so no other order can be worked out",
                         record->name);
    if (packing->count > MAX_PACKED_MEMBERS)
        return error_set(error, E2BIG, "%s has more than %d members", record->name,
                         MAX_PACKED_MEMBERS);
    packing->order = xcalloc(packing->count + 1, sizeof(*packing->order));
    for (size_t i = 0; i < packing->count; i++) {
        packing->order[i] = i;
        if (packing->members[i].is_base || packing->members[i].is_artificial) {
            packing->first = i + 1;
            packing->start =
                MAX(packing->start, packing->members[i].bit_offset + packing->sizes[i] * 8);
        }
    }
    packing->end = packing->count;
    if (packing->first < packing->count) {
        packing->start = MIN(packing->start, packing->members[packing->first].bit_offset);
        packing->end -= is_open_ended(packing->members[packing->count - 1].type, 0);
    }
    return 0;
}

void packing_free(struct packing *packing)
{
    free(packing->members);
    free(packing->sizes);
    free(packing->own_alignments);
    free(packing->order);
}
