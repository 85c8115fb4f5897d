/* The hand-written decoders of socket addresses, messages and options. */
#include "decode/decoding.h"

/* A path ends at a NUL. An abstract name starts with one, and is as long as the address. */
DECODER(unix_path)
{
    const uint8_t *end = value->count ? memchr(value->bytes, 0, value->count) : NULL;

    if (end != value->bytes) {
        value->kind = VALUE_PATH;
        value->count = end ? (uint32_t)(end - value->bytes) : value->count;
    }
    return value;
}

DECODER(hardware_address)
{
    static const char digits[] = "0123456789abcdef";
    uint8_t *text = arena_alloc(&decoding->arena, 3 * (size_t)value->count + 1);

    for (size_t i = 0; i < value->count; i++) {
        text[3 * i] = (uint8_t)digits[value->bytes[i] >> 4];
        text[3 * i + 1] = (uint8_t)digits[value->bytes[i] & 15];
        text[3 * i + 2] = ':';
    }
    value->bytes = text;
    value->count = value->count ? 3 * value->count - 1 : 0;
    return value;
}

DECODER(unless_zero)
{
    for (uint32_t i = 0; i < value->count; i++)
        if (value->bytes[i])
            return value;
    return NULL;
}

DECODER(either)
{
    struct value *decoded = value_field(value, "value");
    struct value *chosen = decoded ? decoded : value_field(value, "bytes");

    if (chosen) {
        chosen->name = NULL;
        chosen->next = NULL;
    }
    return chosen;
}

DECODER(undecoded)
{
    struct value *bytes = value_field(value, "bytes");
    struct value *chosen = decode_either(decoding, value, operands);

    if (bytes && chosen != bytes) {
        chosen->undecoded = bytes;
        chosen->form = FORM_as_bytes;
    }
    return chosen;
}

DECODER(unreceived_message)
{
    size_t size = 2 * (size_t)decoding->word_size;

    if (value->kind != VALUE_ADDRESS || !decoding->has_returned)
        return value;

    struct value *header = decode_bytes_as(decoding, "unreceived_msghdr",
                                           decoding_read(decoding, value->raw, size), size);

    if (!header)
        return value;
    header->flags |= VALUE_INDIRECT;
    header->address = value->raw;
    return header;
}

/* Only the messages that went out have a length. */
DECODER(sent_messages)
{
    int64_t index = 0;

    for (struct value *message = value->children; message; message = message->next) {
        if (index++ >= decoding->result && message->children) {
            message->children->next = NULL;
            message->count = 1;
        }
    }
    return value;
}

/* The types that pass, or those that do not if they are fewer. `raw` says which. */
DECODER(icmp_filter)
{
    bool lists_blocked = __builtin_popcountll(value->raw) <= 16;
    uint64_t listed = lists_blocked ? value->raw : ~value->raw;
    struct value *filter = decoding_value(decoding, VALUE_STRUCT, lists_blocked);
    struct value *types = value_append(filter, lists_blocked ? "blocked" : "passed",
                                       decoding_value(decoding, VALUE_ARRAY, 0));

    for (unsigned type = 0; type < 32; type++)
        if (listed >> type & 1)
            value_append(types, NULL, decode_number_as(decoding, "icmp_type", type));
    return filter;
}

DECODER(timeout_left)
{
    value->name = "left";
    return value;
}
