/* The hand-written decoders for waiting, clocks and memory. */
#include <unistd.h>

#include "abi/table.h"
#include "decode/decoding.h"

enum {
    CLOCK_KIND_BITS = 3,
    CLOCK_OF_DESCRIPTOR = 3,
    CLOCK_OF_THREAD = 4,
    CLOCK_OWNER_SHIFT = 3,
    SMALLEST_PAGE = 4096,
};

/* Leaves out the children that hold nothing. Only strace shows memory that could not be read. */
static void drop_empty(const struct decoding *decoding, struct value *parent)
{
    for (struct value **link = &parent->children; *link;) {
        struct value *child = *link;

        if (child->kind == VALUE_ADDRESS
                ? child->flags & VALUE_UNREADABLE && decoding->options.for_strace
                : child->count || child->flags & VALUE_CUT) {
            link = &child->next;
        } else {
            *link = child->next;
            parent->count--;
        }
    }
}

/* A struct's fields as the list that explains a result. Its arrays share the operand's elements. */
DECODER(findings)
{
    uint32_t left = (uint32_t)MIN(operands[0], UINT32_MAX);

    for (struct value *field = value->children; field; field = field->next) {
        if (field->kind == VALUE_ARRAY) {
            value_keep_first(field, left);
            left -= field->count;
        }
    }
    drop_empty(decoding, value);
    return value->children;
}

/* The result says how many of poll's descriptors are ready. */
DECODER(only_ready)
{
    drop_empty(decoding, value);

    uint32_t found = value->count;

    value_keep_first(value, decoding->options.array_limit);
    if (!decoding->options.for_strace)
        value->flags = value->count < decoding->result ? VALUE_CUT : 0;
    else if (value->count < found || (value->flags == VALUE_CUT && found < decoding->result))
        value->flags = VALUE_CUT;
    else if (value->flags == VALUE_CUT)
        value->flags = 0;
    return value;
}

/* The numbers of a rising array that are below the operand. */
DECODER(below)
{
    uint32_t count = 0;

    FOR_EACH_VALUE(number, value->children)
        count += number->raw < operands[0];
    value_keep_first(value, count);
    return value;
}

/* A negative clock is that of a process, a thread or an open device. */
DECODER(clock)
{
    if ((int64_t)value->raw >= 0)
        return value;

    uint64_t kind = value->raw & CLOCK_KIND_BITS, id = ~value->raw >> CLOCK_OWNER_SHIFT;
    struct value *parts = decoding_value(decoding, VALUE_STRUCT, value->raw);
    struct value *owner = decoding_value(decoding, VALUE_SIGNED, id);

    if (kind == CLOCK_OF_DESCRIPTOR) {
        value_append(parts, "fd", owner);
    } else {
        owner->flags = VALUE_IS_PROCESS;
        value_append(parts, value->raw & CLOCK_OF_THREAD ? "tid" : "pid", owner);
        value_append(parts, "counts", decode_number_as(decoding, "cpu_clock", kind));
    }
    parts->form = FORM_dynamic_clock;
    return parts;
}

/* mincore's vector for the operand's bytes. The plan has to assume the smallest pages. */
DECODER(residency)
{
    uint64_t page = decoding->abi == ABI_NATIVE ? (uint64_t)getpagesize() : SMALLEST_PAGE;
    uint64_t pages = operands[0] / page + (operands[0] % page != 0);

    if (pages <= value->count) {
        value_keep_first(value, (uint32_t)pages);
        value->flags = 0;
    }
    for (struct value *state = value->children; state; state = state->next)
        state->raw &= 1;
    return value;
}
