/* The hand-written decoders for mounts, quotas, keys, security modules and perf events. */
#include "decode/decoding.h"

enum {
    LSM_CONTEXT_HEADER = 32,
};

/* The string at `*at`. Without a terminator, strace takes the last byte for its place. */
static struct value *next_string(struct decoding *decoding, const uint8_t **at, const uint8_t *end)
{
    const uint8_t *start = *at, *terminator = memchr(start, 0, (size_t)(end - start));
    struct value *string = decoding_value(decoding, VALUE_STRING, 0);

    *at = terminator ? terminator + 1 : end;
    string->bytes = start;
    string->count = (uint32_t)(*at - 1 - start);
    string->flags = terminator ? 0 : VALUE_CUT;
    return string;
}

/* A number of terminated strings, one after the other. */
DECODER(string_list)
{
    struct value *list = decoding_value(decoding, VALUE_ARRAY, 0);
    const uint8_t *at = value->bytes, *end = at + value->count;
    uint64_t wanted = MIN(operands[0], decoding->options.array_limit);

    while (list->count < wanted && at < end) {
        struct value *string = next_string(decoding, &at, end);

        if (!decoding->options.for_strace && !(string->flags & VALUE_CUT))
            string = decoding_buffer(decoding, string->bytes, string->count);
        value_append(list, NULL, string);
    }
    if (list->count < wanted && decoding->options.for_strace && !(value->flags & VALUE_CUT)) {
        struct value *missing =
            value_append(list, NULL, decoding_value(decoding, VALUE_ADDRESS, 1));

        missing->form = FORM_unknown_if_unread;
    } else if (list->count < operands[0]) {
        list->flags = VALUE_CUT;
    }
    return list;
}

/* For strace, a string ends within the operand's bytes, whatever -s says. */
DECODER(bounded_string)
{
    const uint8_t *at = value->bytes;

    if (!decoding->options.for_strace || value->count < operands[0])
        return value;
    return next_string(decoding, &at, at + operands[0]);
}

/* strace shows the address of a context that it cannot read. */
DECODER(lsm_context)
{
    if (value->flags & VALUE_UNREADABLE && decoding->options.for_strace) {
        value->flags &= (uint16_t) ~(VALUE_CUT | VALUE_UNREADABLE);
        value_append(value, "ctx",
                     decoding_value(decoding, VALUE_ADDRESS, value->address + LSM_CONTEXT_HEADER));
    }
    return value;
}

/* strace tells where some of the operand's bytes are left, unless the last context is too short. */
DECODER(lsm_contexts)
{
    uint64_t used = 0, length = LSM_CONTEXT_HEADER;

    if (!decoding->options.for_strace || !(value->flags & VALUE_CUT) || value->count < value->raw)
        return value;
    FOR_EACH_VALUE(context, value->children) {
        const struct value *stated = value_field(context, "len");

        length = stated ? stated->raw : 0;
        used += MIN(length, operands[0] - used);
    }
    value->flags =
        length < LSM_CONTEXT_HEADER || used == operands[0] ? 0 : VALUE_CUT | VALUE_UNREADABLE;
    value->unnamed = value->address + used;
    return value;
}

DECODER(quota_command)
{
    return decode_number_as(decoding, "quota_command", value->raw);
}

DECODER(set_or_verbose)
{
    return value->raw || decoding->options.verbose ? value : NULL;
}

/* Text whose length counts a terminator. strace looks for it in the last byte that it shows. */
DECODER(without_terminator)
{
    if (value->count && !value->bytes[value->count - 1] &&
        (decoding->options.for_strace || !(value->flags & VALUE_CUT))) {
        value->count--;
        value->flags &= (uint16_t)~VALUE_CUT;
    }
    return value;
}
