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

/* An array of reserved numbers. */
DECODER(if_any_set)
{
    FOR_EACH_VALUE(number, value->children)
        if (number->raw)
            return value;
    return NULL;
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
