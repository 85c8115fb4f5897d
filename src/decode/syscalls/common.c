/* The hand-written decoders of base.desc, files.desc and attributes.desc in beautifiers/. */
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

/* A number that is signed only so that its special values are negative. */
DECODER(unsigned_unless_named)
{
    if (value->kind == VALUE_SIGNED) {
        value->kind = VALUE_UNSIGNED;
        value->raw &= UINT64_MAX >> (64 - 8 * value->size);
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

/* Text or an array of which strace shows no more than -s says, and weft all. */
DECODER(within_limit)
{
    uint32_t limit =
        value->kind == VALUE_ARRAY ? decoding->options.array_limit : decoding->options.string_limit;

    if (!decoding->options.for_strace)
        return value;
    if (value->count <= limit)
        return value->flags & VALUE_UNREADABLE ? NULL : value;
    if (value->kind == VALUE_ARRAY)
        value_keep_first(value, limit);
    value->count = limit;
    value->flags |= VALUE_CUT;
    return value;
}

/* An array in a struct that ends early, of which strace shows what there is without dots. */
DECODER(uncut)
{
    if (decoding->options.for_strace)
        value->flags &= (uint16_t)~VALUE_CUT;
    return value;
}

/* A struct whose other fields strace gives up on, if the operand says so. */
DECODER(unread_if)
{
    value->flags |= operands[0] ? VALUE_CUT | VALUE_UNREADABLE : 0;
    return value;
}

/* A pointer to a struct that may have nothing to show. */
DECODER(unless_empty)
{
    return value->kind == VALUE_STRUCT && (value->count || value->flags & VALUE_CUT) ? value : NULL;
}

DECODER(last_dirent_type)
{
    return value->count ? decode_number_as(decoding, "dirent_type", value->bytes[value->count - 1])
                        : NULL;
}

/* Two values of the nanoseconds stand for the whole time. */
DECODER(file_time)
{
    const struct value *fraction = value_field(value, "tv_nsec");

    if (!fraction || fraction->raw > UINT32_MAX)
        return value;

    struct value *special = decode_number_as(decoding, "special_time", fraction->raw);

    return special && special->count ? special : value;
}
