/* The hand-written decoders behind the types of beautifiers/base.desc. */
#include "decode/decoding.h"

/* What a newer program put after the fields that are known: shown only if it is not all zero. */
DECODER(extension)
{
    uint32_t zeros = 0;

    while (zeros < value->count && !value->bytes[zeros])
        zeros++;
    if (zeros == value->count)
        return NULL;

    struct value *shown = decoding_buffer(decoding, value->bytes, value->count);

    shown->flags |= VALUE_BINARY;
    shown->raw = operands[0];
    shown->unnamed = value->count;
    return shown;
}

/* A list of which only the length is told. `unnamed` says that it ran into unreadable memory. */
DECODER(count_only)
{
    struct value *summary = decoding_value(decoding, VALUE_STRUCT, 0);
    bool has_succeeded = decoding->has_returned && decoding->result == 0;

    summary->flags = VALUE_CUT;
    summary->unnamed = value->flags & VALUE_UNREADABLE && !has_succeeded;
    value_append(summary, value->flags & VALUE_CUT && !summary->unnamed ? "at_least" : "count",
                 decoding_value(decoding, VALUE_UNSIGNED, value->count));
    return summary;
}

/* A user or group id, of which all ones means "no change". */
DECODER(id)
{
    if (value->raw == UINT64_MAX >> (64 - 8 * value->size)) {
        value->kind = VALUE_SIGNED;
        value->raw = UINT64_MAX;
    }
    return value;
}

/* An array of reserved numbers. */
DECODER(if_any_set)
{
    FOR_EACH_VALUE(number, value->children)
        if (number->raw)
            return value;
    return NULL;
}
