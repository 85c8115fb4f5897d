/* The hand-written decoders for the arguments of ioctl. */
#include <linux/kd.h>

#include "decode/decoding.h"

enum {
    CONTROL_NUMBER_BITS = 0xffff,
    MAPPER_ALIGNMENT = 8,
};

static void cut_after(struct value *array, uint32_t count)
{
    if (array->count <= count)
        return;
    value_keep_first(array, count);
    array->flags = (array->flags | VALUE_CUT) & (uint16_t)~VALUE_UNREADABLE;
}

/* An array of which only the first elements are shown without -v. */
DECODER(abridged)
{
    if (!decoding->options.verbose)
        cut_after(value, (uint32_t)operands[0]);
    return value;
}

DECODER(reserved)
{
    if (!decode_if_any_set(decoding, value, operands))
        return NULL;
    cut_after(value, decoding->options.array_limit);
    return value;
}

DECODER(if_filled)
{
    return value->count ? value : NULL;
}

DECODER(sole_field)
{
    if (value->children)
        value->children->name = NULL;
    return value->children;
}

DECODER(unchanged_if)
{
    if (!operands[0] || value->kind != VALUE_CHANGE)
        return value;
    value->children->next = NULL;
    return value->children;
}

/* Leaves an output out if the first operand holds, and its bytes are still those of the entry. */
DECODER(unless_same)
{
    if (!operands[0])
        return value;

    enum chunk_phase phase = decoding->phase;
    const void *bytes[2];

    for (int i = 0; i < 2; i++) {
        decoding->phase = i ? PHASE_EXIT : PHASE_ENTRY;
        bytes[i] = decoding_read(decoding, value->address, operands[1]);
    }
    decoding->phase = phase;
    return bytes[0] && bytes[1] && memcmp(bytes[0], bytes[1], operands[1]) != 0 ? value : NULL;
}

/* The last of the operand's bytes is the place of the NUL. */
DECODER(counted_name)
{
    if (value->count && value->count == operands[0]) {
        value->count--;
        value->flags |= VALUE_CUT;
    }
    return value;
}

/* Has one byte more than the string limit, which tells whether the string goes on. */
DECODER(text_in)
{
    const uint8_t *end = memchr(value->bytes, 0, value->count);

    if (end) {
        value->count = (uint32_t)(end - value->bytes);
        value->flags = 0;
    } else if (value->flags & VALUE_UNREADABLE) {
        return decoding->options.for_strace ? NULL : value;
    } else if (value->count) {
        value->count = MIN(value->count, decoding->options.string_limit);
        value->flags = VALUE_CUT;
    }
    return value;
}

DECODER(uuid)
{
    char *text = arena_alloc(&decoding->arena, 3 * (size_t)value->count), *end = text;

    for (uint32_t i = 0; i < value->count; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *end++ = '-';
        *end++ = "0123456789abcdef"[value->bytes[i] >> 4];
        *end++ = "0123456789abcdef"[value->bytes[i] & 15];
    }
    value->bytes = (const uint8_t *)text;
    value->count = (uint32_t)(end - text);
    return value;
}

/* The address has the operand's length. `undecoded` keeps all the bytes of its field. */
DECODER(hardware_in_ifreq)
{
    struct value *address = decoding_value(decoding, VALUE_STRING, 0);

    address->bytes = value->bytes;
    address->count = (uint32_t)MIN(value->count, operands[0]);
    address = decode_hardware_address(decoding, address, operands);
    address->undecoded = value;
    return address;
}

/* The operands are the kind of the codes, and how many bits count. `undecoded` is the bitmap. */
DECODER(input_bits)
{
    struct value *codes = decoding_value(decoding, VALUE_ARRAY, decoding->options.array_limit);
    struct value **end = &codes->children;

    for (uint32_t bit = 0; bit < operands[1] && bit / 8 < value->count; bit++) {
        if (!(value->bytes[bit / 8] >> bit % 8 & 1))
            continue;

        struct value *code = decode_number_as(decoding, "input_code", operands[0] << 16 | bit);

        if (!code || !(*end = decode_sole_field(decoding, code, operands)))
            break;
        end = &(*end)->next;
        codes->count++;
    }
    codes->undecoded = value;
    return codes;
}

/* Some code points stand for a place in the console's font. */
DECODER(screen_character)
{
    unsigned place = value->raw & UNI_DIRECT_MASK;

    if (value->raw - place == UNI_DIRECT_BASE)
        decoding_give_name(decoding, value,
                           decoding_printf(decoding, "UNI_DIRECT_BASE+%#x", place));
    return value;
}

/* A V4L2 control without a name is an offset into its class. */
DECODER(control_id)
{
    if (value->count)
        return value;

    unsigned number = value->raw & CONTROL_NUMBER_BITS;
    const struct constant *class =
        constant_set_choose(constant_set_find(decoding->abi, "control_class"), value->raw - number);

    if (class)
        decoding_give_name(decoding, value,
                           decoding_printf(decoding, "%s+%#x", class->name, number));
    return value;
}

/* A device mapper that is new enough, as the operand says, puts a number after a device's name. */
DECODER(mapper_event)
{
    const struct value *name = value_field(value, "name");
    const void *link = decoding_read(decoding, value->address + sizeof(uint64_t), sizeof(uint32_t));
    uint32_t next;

    if (!operands[0] || !link || !name || name->kind != VALUE_STRING || name->flags & VALUE_CUT)
        return value;
    memcpy(&next, link, sizeof(next));

    uint64_t address = ((name->address + name->count) | (MAPPER_ALIGNMENT - 1)) + 1;
    const void *number = decoding_read(decoding, address, sizeof(uint32_t));

    if (number && address + sizeof(uint32_t) - value->address <= next)
        value_append(value, "event_nr",
                     decode_bytes_as(decoding, "mapper_event", number, sizeof(uint32_t)));
    return value;
}
