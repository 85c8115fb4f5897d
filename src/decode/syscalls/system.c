/* The hand-written decoders for mounts, quotas, keys and perf events. */
#include "decode/decoding.h"

/* A number of terminated strings, one after the other. */
DECODER(string_list)
{
    struct value *list = decoding_value(decoding, VALUE_ARRAY, 0);
    const uint8_t *at = value->bytes, *end = at + value->count;

    while (list->count < MIN(operands[0], decoding->options.array_limit) && at < end) {
        const uint8_t *terminator = memchr(at, 0, (size_t)(end - at));

        if (!terminator)
            break;
        value_append(list, NULL, decoding_buffer(decoding, at, (size_t)(terminator - at)));
        at = terminator + 1;
    }
    list->flags = list->count < operands[0] ? VALUE_CUT : 0;
    return list;
}

DECODER(quota_command)
{
    return decode_number_as(decoding, "quota_command", value->raw);
}

DECODER(set_or_verbose)
{
    return value->raw || decoding->options.verbose ? value : NULL;
}

/* Text whose length counts a terminator. */
DECODER(without_terminator)
{
    if (value->count && !(value->flags & VALUE_CUT) && !value->bytes[value->count - 1])
        value->count--;
    return value;
}
