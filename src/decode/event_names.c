/* Names for the numbers in a tracepoint's fields. */
#include <ctype.h>

#include "abi/table.h"
#include "decode/event_parts.h"

enum {
    MAX_FLAGS = 64,
};

const struct constant *field_constant(const struct field_step *step, uint64_t number)
{
    for (size_t i = 0; i < step->field.name_count; i++)
        if (step->constants[i].value == number)
            return &step->constants[i];
    return NULL;
}

void field_name_one(struct arena *arena, struct value *value, const struct constant *constant)
{
    const struct constant **list = arena_alloc(arena, sizeof(*list));

    *list = constant;
    value->constants = list;
    value->count = constant != NULL;
    value->unnamed = constant ? 0 : value->raw;
}

/* A lone sign qualifies the name before it, as in the task state "R+". Returns the new count. */
static uint32_t attach_sign(struct arena *arena, const struct field_step *step,
                            const struct constant **list, uint32_t count)
{
    const struct constant *sign = count ? list[count - 1] : NULL;

    if (!sign || !ispunct((unsigned char)sign->name[0]) || sign->name[1])
        return count;

    const struct constant *word = count > 1 ? list[count - 2] : field_constant(step, 0);

    if (!word)
        return count;

    struct constant *joined = arena_alloc(arena, sizeof(*joined));
    char *name = arena_alloc(arena, strlen(word->name) + 2);

    *stpcpy(name, word->name) = sign->name[0];
    *joined = (struct constant){name, word->value | sign->value, 0, false};
    count -= count > 1;
    list[count - 1] = joined;
    return count;
}

void field_name_flags(struct arena *arena, const struct field_step *step, struct value *value)
{
    const struct constant **list =
        arena_alloc(arena, MIN(step->field.name_count, MAX_FLAGS) * sizeof(*list));
    uint64_t left = value->raw;
    uint32_t count = 0;

    for (size_t i = 0; left && i < step->field.name_count; i++) {
        uint64_t bits = step->constants[i].value;

        if (bits && (left & bits) == bits) {
            list[count++] = &step->constants[i];
            left &= ~bits;
        }
    }
    value->constants = list;
    value->count = count > 1 || !left ? attach_sign(arena, step, list, count) : count;
    value->unnamed = left;
}

void field_name_capabilities(struct arena *arena, struct value *value, bool is_set)
{
    const struct constant_set *set = constant_set_find(ABI_NATIVE, "capability");

    if (!is_set) {
        value_name_constants(value, set, arena);
        return;
    }

    const struct constant **list = arena_alloc(arena, MAX_FLAGS * sizeof(*list));

    value->constants = list;
    value->flags = VALUE_IS_FLAGS | VALUE_KEEPS_ORDER;
    value->unnamed = value->raw;
    for (uint64_t left = value->raw; left; left &= left - 1)
        if ((list[value->count] = constant_set_choose(set, (uint64_t)__builtin_ctzll(left)))) {
            value->count++;
            value->unnamed &= ~(left & -left);
        }
}

void field_name_errno(struct arena *arena, struct value *value)
{
    const char *name = errno_name(syscall_error((int64_t)value->raw));

    if (!name)
        return;

    struct constant *constant = arena_alloc(arena, sizeof(*constant));
    char *negated = arena_alloc(arena, strlen(name) + 2);

    negated[0] = '-';
    memcpy(negated + 1, name, strlen(name) + 1);
    *constant = (struct constant){negated, value->raw, 0, false};
    value->kind = VALUE_CONSTANTS;
    field_name_one(arena, value, constant);
}
