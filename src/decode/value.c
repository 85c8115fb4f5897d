#include "decode/value.h"

enum {
    MAX_FLAGS = 64,
};

static uint32_t match_flags(const struct constant_set *set, uint64_t bits,
                            const struct constant **names, uint64_t *named_bits)
{
    const struct set_entry *entries = &set_entries[set->first];
    uint64_t named = 0;
    uint32_t count = 0;

    for (uint32_t i = 0; i < set->count; i++) {
        uint64_t mask = entries[i].mask;

        if (i >= set->zeros_end && !(bits & ~named & mask)) {
            if (bits & ~named)
                continue;
            break;
        }

        const struct constant *constant = &all_constants[entries[i].constant];

        if ((bits & mask) == constant->value && !(named & mask) && count < MAX_FLAGS) {
            names[count++] = constant;
            named |= mask;
        }
    }
    *named_bits = named;
    return count;
}

void value_name_constants(struct value *value, const struct constant_set *set, struct arena *arena)
{
    const struct constant *names[MAX_FLAGS];
    uint64_t bits = value->raw, named = 0;

    if (value->size && value->size < sizeof(bits))
        bits &= (UINT64_C(1) << 8 * value->size) - 1;
    if (set->is_flags) {
        value->count = match_flags(set, bits, names, &named);
        value->flags |= VALUE_IS_FLAGS;
    } else {
        names[0] = constant_set_choose(set, value->raw);
        value->count = names[0] != NULL;
        named = names[0] ? UINT64_MAX : 0;
    }

    const struct constant **copy = arena_alloc(arena, value->count * sizeof(*copy));

    for (uint32_t i = 0; i < value->count; i++)
        copy[i] = names[i];
    value->kind = VALUE_CONSTANTS;
    value->constants = copy;
    value->unnamed = bits & ~named;
    value->family = set->family;
}
