/* The hand-written decoders of socket addresses, messages and options. */
#include <stdio.h>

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

/* For a value that is about to become text. */
static void keep_bytes(struct decoding *decoding, struct value *value)
{
    value->undecoded = (const void *)arena_copy(&decoding->arena, value, sizeof(*value));
}

/* The operand is 0, or one more than the hardware type that strace takes it to have. */
DECODER(hardware_address)
{
    static const char digits[] = "0123456789abcdef";
    uint8_t *text = arena_alloc(&decoding->arena, 3 * (size_t)value->count + 1);

    for (size_t i = 0; i < value->count; i++) {
        text[3 * i] = (uint8_t)digits[value->bytes[i] >> 4];
        text[3 * i + 1] = (uint8_t)digits[value->bytes[i] & 15];
        text[3 * i + 2] = ':';
    }
    keep_bytes(decoding, value);
    value->raw = operands[0];
    value->bytes = text;
    value->count = value->count ? 3 * value->count - 1 : 0;
    return value;
}

/* An AX.25 station: six letters and a number, each shifted by a bit. */
DECODER(call_sign)
{
    char *text = arena_alloc(&decoding->arena, sizeof("ABCDEF-15"));
    int length = 0;

    for (int i = 0; i < 6; i++) {
        text[i] = (char)(value->bytes[i] >> 1);
        length = text[i] == ' ' ? length : i + 1;
    }
    length += snprintf(text + length, sizeof("-15"), "-%u", value->bytes[6] >> 1 & 15U);
    keep_bytes(decoding, value);
    value->bytes = (const uint8_t *)text;
    value->count = (uint32_t)length;
    return value;
}

/* `raw` is the size of the field. */
DECODER(fixed_text)
{
    value->raw = operands[0];
    return value;
}

DECODER(first_bytes)
{
    value->count = (uint32_t)MIN(value->count, operands[0]);
    return value;
}

/* Sets `unnamed` to the address of what follows the last message. The operand is a header's size.
 */
DECODER(control_messages)
{
    uint64_t end = value->address, padding = decoding->word_size - 1;

    FOR_EACH_VALUE(message, value->children)
        end +=
            (MAX(message->children ? message->children->raw : 0, operands[0]) + padding) & ~padding;
    if (!(value->flags & VALUE_UNREADABLE))
        value->unnamed = end;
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

/* A pointer whose target is not shown, if the operand says so. */
DECODER(address_if)
{
    if (!operands[0] || !(value->flags & VALUE_INDIRECT))
        return value;
    return decoding_value(decoding, VALUE_ADDRESS, value->address);
}

DECODER(unreceived_message)
{
    size_t size = 7 * (size_t)decoding->word_size; /* of struct msghdr */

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

/* The types that pass, or those that do not if they are fewer. `raw` says which. Those beyond
 * the option's length, the operand, count as blocked. */
DECODER(icmp_filter)
{
    if (operands[0] < 4)
        value->raw |= (uint32_t)(UINT32_MAX << 8 * operands[0]);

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
