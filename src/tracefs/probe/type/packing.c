/* Finds an order of a struct's members that leaves fewer holes. */
#include "base/alloc.h"
#include "tracefs/probe/type.h"

enum {
    MAX_MEMBERS_FOR_SEARCH = 400 /* one move takes up to the cube of this to find */
};

/* Where a member goes after the bit `end`. A bitfield must not cross a unit of its type. */
static uint64_t place_of(const struct packing *packing, size_t index, uint64_t end)
{
    const struct member *member = &packing->members[index];
    uint64_t unit = (uint64_t)member->alignment * 8;

    if (member->bit_size && member->alignment <= packing->own_alignments[index] &&
        end % unit + member->bit_size <= packing->sizes[index] * 8)
        return end;
    return (end + unit - 1) / unit * unit;
}

static uint64_t bits_of(const struct packing *packing, size_t index)
{
    return packing->members[index].bit_size ?: packing->sizes[index] * 8;
}

static uint64_t end_of(const struct packing *packing, const size_t *order, size_t count)
{
    uint64_t end = packing->start;

    for (size_t i = packing->first; i < count; i++)
        end = place_of(packing, order[i], end) + bits_of(packing, order[i]);
    return end;
}

static uint64_t size_of(const struct packing *packing, const size_t *order)
{
    uint64_t unit = packing->alignment * 8;

    return (end_of(packing, order, packing->count) + unit - 1) / unit * packing->alignment;
}

static void move(size_t *order, size_t from, size_t to)
{
    size_t moved = order[from];

    if (from < to)
        memmove(order + from, order + from + 1, (to - from) * sizeof(*order));
    else
        memmove(order + to + 1, order + to, (from - to) * sizeof(*order));
    order[to] = moved;
}

/* Fills each hole with later members: the one that leaves no gap before it, and is largest. */
static void fill_holes(const struct packing *packing, size_t *order)
{
    uint64_t end = packing->start;

    for (size_t i = packing->first; i < packing->end; i++) {
        uint64_t limit = place_of(packing, order[i], end), best_place = limit, best_bits = 0;
        size_t best = i;

        for (size_t j = i + 1; j < packing->end && limit > end; j++) {
            uint64_t place = place_of(packing, order[j], end), bits = bits_of(packing, order[j]);

            if (bits && place + bits <= limit &&
                (place < best_place || (place == best_place && bits >= best_bits))) {
                best = j;
                best_place = place;
                best_bits = bits;
            }
        }
        move(order, best, i);
        end = best_place + bits_of(packing, order[i]);
    }
}

/* Bitfields come last or first, the widest at their head. */
static void sort_by_alignment(const struct packing *packing, size_t *order, bool bits_first)
{
    for (size_t i = packing->first + 1; i < packing->end; i++) {
        const struct member *member = &packing->members[order[i]];
        size_t place = i;

        for (; place > packing->first; place--) {
            const struct member *before = &packing->members[order[place - 1]];

            if (!before->bit_size != !member->bit_size ? bits_first == !member->bit_size
                : member->bit_size                     ? before->bit_size >= member->bit_size
                                                       : before->alignment >= member->alignment)
                break;
        }
        move(order, i, place);
    }
}

/* Makes the one move, into a hole or to the end, that shortens the struct most. */
static bool make_best_move(const struct packing *packing, size_t *order)
{
    uint64_t best = end_of(packing, order, packing->end), end = packing->start;
    size_t best_from = 0, best_to = 0;

    for (size_t hole = packing->first; hole <= packing->end; hole++) {
        bool is_hole = hole == packing->end || place_of(packing, order[hole], end) > end;

        for (size_t from = packing->end; is_hole && from-- > packing->first;) {
            size_t to = hole - (from < hole);

            move(order, from, to);

            uint64_t length = end_of(packing, order, packing->end);

            if (length < best) {
                /* The first move that is enough fills the earliest hole, and no later one beats it.
                 */
                best = size_of(packing, order) <= packing->size ? 0 : length;
                best_from = from;
                best_to = to;
            }
            move(order, to, from);
        }
        if (hole < packing->end)
            end = place_of(packing, order[hole], end) + bits_of(packing, order[hole]);
    }
    move(order, best_from, best_to);
    return best_from != best_to;
}

static void keep_if_smaller(struct packing *packing, const size_t *order, bool wins_ties)
{
    if (size_of(packing, order) >= packing->size + wins_ties)
        return;
    packing->size = size_of(packing, order);
    memcpy(packing->order, order, packing->count * sizeof(*order));
}

void packing_shrink(struct packing *packing, bool moves_few)
{
    size_t bytes = (packing->count + 1) * sizeof(size_t);
    AUTO_FREE size_t *original = xmemdup(packing->order, bytes);
    AUTO_FREE size_t *order = xmalloc(bytes);
    uint64_t size = packing->size;

    if (packing->is_packed || packing->first == packing->end)
        return;
    for (int way = 0; way < 3; way++) {
        memcpy(order, original, bytes);
        if (way)
            sort_by_alignment(packing, order, way == 2);
        fill_holes(packing, order);
        keep_if_smaller(packing, order, false);
    }
    if (!moves_few || packing->count > MAX_MEMBERS_FOR_SEARCH || packing->size == size)
        return;
    memcpy(order, original, bytes);
    while (size_of(packing, order) > packing->size && make_best_move(packing, order))
        continue;
    keep_if_smaller(packing, order, true);
}

struct member *packing_members(const struct packing *packing)
{
    struct member *members = xcalloc(packing->count + 1, sizeof(*members));
    uint64_t end = packing->start;

    for (size_t i = 0; i < packing->count; i++) {
        size_t index = packing->order[i];

        members[i] = packing->members[index];
        if (members[i].alignment <= packing->own_alignments[index])
            members[i].alignment = 0;
        if (i < packing->first)
            continue;
        members[i].bit_offset = place_of(packing, index, end);
        end = members[i].bit_offset + bits_of(packing, index);
    }
    return members;
}
