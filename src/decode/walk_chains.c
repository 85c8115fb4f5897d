/* Records that lead to each other by offsets. */
#include "decode/walk.h"

struct chain_walk {
    const struct type_node *type;
    struct value_bytes *whole;
    uint64_t size; /* that the call states; it may be negative */
    size_t record_size;
};

/* Ends the array if the record at `offset` lies outside the chain, or was not captured. */
static bool is_at_hand(const struct chain_walk *chain, struct value *array, uint64_t offset)
{
    const struct value_bytes *whole = chain->whole;

    if ((int64_t)chain->size < (int64_t)chain->record_size ||
        offset > chain->size - chain->record_size) {
        array->flags |= VALUE_CUT;
        array->raw = CHAIN_IS_BROKEN;
    } else if (offset + chain->record_size <= whole->length) {
        return true;
    } else if (whole->unread) {
        value_ends_unreadable(array, whole->address + offset);
    } else {
        array->flags |= VALUE_CUT;
    }
    return false;
}

/* A record has all that is left of the chain as its `rest`. */
static struct value *walk_record(struct type_walk *walk, const struct chain_walk *chain,
                                 uint64_t offset)
{
    const struct value_bytes *whole = chain->whole;
    struct value_bytes place = {whole->bytes + offset, whole->length - offset,
                                whole->address + offset,
                                .unread = (uint32_t)MIN(chain->size - whole->length, UINT32_MAX)};

    return walk_type(walk, chain->type->inner, &place);
}

/* Only a link that leads past its own record is followed, so every chain ends. */
static uint64_t follow_link(const struct chain_walk *chain, uint64_t offset, uint64_t link)
{
    uint64_t end = offset + chain->record_size;

    link = MIN(link, UINT32_MAX);
    if (chain->type->kind == LINK_AFTER_RECORD)
        return end + link;
    if (chain->type->kind == LINK_FROM_RECORD)
        link += offset;
    return link > end ? link : UINT64_MAX;
}

struct value *walk_chain(struct type_walk *walk, const struct type_node *type,
                         struct value_bytes *place)
{
    struct chain_walk chain = {type, place, walk_evaluate(walk, type->expression),
                               type_nodes[type->inner].size};
    const struct member_node *members = &member_nodes[type->first];
    bool is_counted = type->count == 2;
    uint64_t left = is_counted ? walk_evaluate(walk, members[1].value) : UINT64_MAX;

    if (!walk_fetch(walk, place, (int64_t)chain.size < 0 ? 0 : MIN(chain.size, type->max), 0))
        return NULL;

    struct value *array = value_new(&walk->public.arena, VALUE_ARRAY, 0), **end = &array->children;

    for (uint64_t offset = 0; left-- && is_at_hand(&chain, array, offset);) {
        if (array->count >= walk->public.options.array_limit || walk->effort <= 0) {
            array->flags |= VALUE_CUT;
            break;
        }
        if ((*end = walk_record(walk, &chain, offset))) {
            end = &(*end)->next;
            array->count++;
        }
        if (type->kind == LINK_NONE)
            break;

        uint64_t link = read_number(place->bytes + offset + members[0].offset,
                                    type_nodes[members[0].type].size, false);

        if (!link && !is_counted)
            break;
        offset = follow_link(&chain, offset, link);
    }
    return array;
}
