/* The hand-written decoders of bpf and io_uring_register. */
#include "decode/decoding.h"

/* The operand is how many of its bytes were given. The kernel wants a NUL among them. */
DECODER(bpf_name)
{
    uint32_t given = (uint32_t)MIN(value->count, operands[0]);

    value->count = (uint32_t)strnlen((const char *)value->bytes, given);
    if (given && value->count == given) {
        value->count--;
        value->flags |= VALUE_CUT;
    }
    return value;
}

/* Text that fills its buffer has no terminator. */
DECODER(cut_if_full)
{
    if (value->count && value->count == operands[0])
        value->flags |= VALUE_CUT;
    return value;
}

static bool is_blank(const struct value *value)
{
    if (value->kind != VALUE_STRUCT && value->kind != VALUE_ARRAY)
        return value->raw == 0;
    FOR_EACH_VALUE(part, value->children)
        if (!is_blank(part))
            return false;
    return true;
}

/* Left out if all zero. `raw` is where it starts in its struct. */
DECODER(bpf_extra)
{
    if (value->kind != VALUE_STRING || !decode_unless_zero(decoding, value, operands))
        return NULL;
    value->flags |= VALUE_BINARY;
    value->raw = operands[0];
    return value;
}

/* The descriptor says which kind of object the bytes are about. */
DECODER(bpf_info)
{
    const struct decoded_descriptor *object =
        decoding_descriptor(decoding, (int32_t)operands[0])->descriptor;
    const char *kind = object && object->info.kind == DESCRIPTOR_ANONYMOUS
                           ? arena_copy(&decoding->arena, object->text, object->text_length)
                           : "";
    struct value *chosen = value_field(value, strcmp(kind, "bpf-map") == 0    ? "map"
                                              : strcmp(kind, "bpf-prog") == 0 ? "program"
                                                                              : "at");

    if (chosen)
        chosen->next = NULL;
    return chosen;
}

/* Nanoseconds since boot. `unnamed` gets the same moment in seconds since 1970, if that is known.
 */
DECODER(since_boot)
{
    if (decoding->wall_offset > 0)
        value->unnamed =
            value->raw / NS_PER_SECOND +
            (value->raw % NS_PER_SECOND + (uint64_t)decoding->wall_offset) / NS_PER_SECOND;
    return value;
}

/* The kernel fills in `ops_len` entries of a struct that it wants blank, and that is not shown. */
DECODER(uring_probe)
{
    struct value *before = value->kind == VALUE_CHANGE ? value->children : value;

    if (value->kind != VALUE_CHANGE) {
        if (before->kind != VALUE_STRUCT || !is_blank(before))
            return value;
        value = decoding_value(decoding, VALUE_ADDRESS, value->address);
        value->flags = VALUE_AT_EXIT;
        return value;
    }

    struct value *after = before->next, *ops = value_field(after, "ops");
    const struct value *filled = value_field(after, "ops_len");

    if (ops && filled && ops->kind == VALUE_ARRAY) {
        struct value **end = &ops->children;

        ops->flags = filled->raw > ops->count ? VALUE_CUT : 0;
        for (ops->count = 0; *end && ops->count < filled->raw; ops->count++)
            end = &(*end)->next;
        *end = NULL;
    }
    if (!is_blank(before))
        return value;
    after->flags |= VALUE_AT_EXIT; /* the first half of a split line has left it out */
    return after;
}
