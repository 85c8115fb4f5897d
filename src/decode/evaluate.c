/* The value of a description's expression. What was not captured counts as 0. */
#include "decode/walk.h"

static const uint8_t *read_in_phase(struct type_walk *walk, enum chunk_phase phase,
                                    uint64_t address, size_t size)
{
    enum chunk_phase outer = walk->public.phase;

    walk->public.phase = phase;

    const uint8_t *bytes = decoding_read(&walk->public, address, size);

    walk->public.phase = outer;
    return bytes;
}

static uint64_t load(struct type_walk *walk, const struct expression_node *node, uint64_t address)
{
    const uint8_t *bytes = decoding_read(&walk->public, address, node->size);

    if (!bytes) {
        bytes = read_in_phase(walk, walk->public.phase == PHASE_EXIT ? PHASE_ENTRY : PHASE_EXIT,
                              address, node->size);
    }
    return bytes ? read_number(bytes, node->size, node->is_signed) : 0;
}

static bool faults(struct type_walk *walk, const struct expression_node *node)
{
    struct value_bytes place = {.address = walk_evaluate(walk, node->left)};
    uint64_t length = walk_evaluate(walk, node->right);

    return !place.address || (!walk_fetch(walk, &place, length, length) && place.unread);
}

static uint64_t evaluate_old(struct type_walk *walk, uint32_t expression)
{
    enum chunk_phase outer = walk->public.phase;
    bool was_old = walk->is_old;

    walk->public.phase = PHASE_ENTRY;
    walk->is_old = true;

    uint64_t value = walk_evaluate(walk, expression);

    walk->public.phase = outer;
    walk->is_old = was_old;
    return value;
}

static NOINLINE uint64_t evaluate_node(struct type_walk *walk, const struct expression_node *node)
{
    struct value_bytes *owner = &walk->structs[walk->base + node->depth];
    uint64_t left;

    switch (node->code) {
    case EXPRESSION_FIELD:
        if (node->value + node->size > owner->length) {
            owner->is_stopped |= node->value + node->size <= owner->length + owner->unread;
            return 0;
        }
        if (walk->is_old && node->depth)
            return load(walk, node, owner->address + node->value);
        return read_number(owner->bytes + node->value, node->size, node->is_signed);
    case EXPRESSION_WINDOW:
        return owner->length + owner->unread;
    case EXPRESSION_HERE:
        return owner->address;
    case EXPRESSION_CAPTURED:
        left = walk_evaluate(walk, node->left);
        return decoding_read(&walk->public, left, walk_evaluate(walk, node->right)) != NULL;
    case EXPRESSION_VERBOSE:
        return walk->public.options.verbose;
    case EXPRESSION_FOR_STRACE:
        return walk->public.options.for_strace;
    case EXPRESSION_FAULTS:
        return faults(walk, node);
    case EXPRESSION_STRING_LIMIT:
        return walk->public.options.string_limit;
    case EXPRESSION_ARRAY_LIMIT:
        return walk->public.options.array_limit;
    case EXPRESSION_LOAD:
        return load(walk, node, walk_evaluate(walk, node->left));
    case EXPRESSION_TAKE:
        left = walk_evaluate(walk, node->left);
        left = MIN(left, walk->budget);
        walk->budget -= walk->budget == UINT64_MAX ? 0 : left;
        return left;
    case EXPRESSION_IS_NETLINK:
        return decoding_netlink_protocol(&walk->public, (int32_t)walk_evaluate(walk, node->left)) >=
               0;
    case EXPRESSION_UNREAD:
        return owner->unread;
    case EXPRESSION_ATTRIBUTE_TYPE:
    case EXPRESSION_SIBLING:
    case EXPRESSION_GENERIC_FAMILY:
        return walk_evaluate_netlink(walk, node);
    case EXPRESSION_OLD:
        return evaluate_old(walk, node->left);
    case EXPRESSION_CHOOSE:
        return walk_evaluate(walk,
                             walk_evaluate(walk, (uint32_t)node->value) ? node->left : node->right);
    default:
        left = walk_evaluate(walk, node->left);
        return expression_combine(node->code, left, walk_evaluate(walk, node->right));
    }
}

uint64_t walk_evaluate(struct type_walk *walk, uint32_t expression)
{
    const struct expression_node *node = &expression_nodes[expression];

    if (node->code == EXPRESSION_CONSTANT)
        return node->value;
    if (node->code != EXPRESSION_RESULT)
        return evaluate_node(walk, node);
    walk->marks |= VALUE_AT_EXIT;
    return (uint64_t)walk->public.result;
}
