#include "tracefs/print.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "record/chunks.h"
#include "tracefs/print/tree.h"

enum {
    MAX_DIGITS = 64,
};

/* The bytes of a field; none if they are not all within the event. */
static struct event_payload bytes_of(const struct print_node *node, struct event_payload payload)
{
    size_t length;
    const uint8_t *bytes =
        event_field_bytes(without_casts(node)->field, payload.raw, payload.size, &length);

    return bytes ? (struct event_payload){bytes, length} : (struct event_payload){(void *)"", 0};
}

/* Returns 0 past the end. */
static uint64_t element(struct event_payload array, uint64_t index, uint64_t size)
{
    uint64_t number = 0;

    if (index < array.size && size <= sizeof(number) && (index + 1) * size <= array.size)
        memcpy(&number, array.raw + index * size, size);
    return number;
}

static uint64_t operate(enum print_kind kind, uint64_t left, uint64_t right)
{
    switch (kind) {
    case EITHER:
        return left || right;
    case BOTH:
        return left && right;
    case SHIFT_LEFT:
        return left << (right & 63);
    case SHIFT_RIGHT:
        return left >> (right & 63);
    case EQUAL:
    case UNEQUAL:
        return (left == right) == (kind == EQUAL);
    case AT_MOST:
    case ABOVE:
        return (left > right) == (kind == ABOVE);
    case AT_LEAST:
    case BELOW:
        return (left < right) == (kind == BELOW);
    case BIT_OR:
        return left | right;
    case BIT_XOR:
        return left ^ right;
    case BIT_AND:
        return left & right;
    case ADD:
        return left + right;
    case SUBTRACT:
        return left - right;
    case MULTIPLY:
        return left * right;
    default:
        return !right ? 0 : kind == DIVIDE ? left / right : left % right;
    }
}

uint64_t print_node_number(const struct print_node *node, struct event_payload payload)
{
    switch (node->kind) {
    case CONSTANT:
    case VARIABLE:
        return node->number;
    case FIELD:
    case FIELD_DATA:
        return element(bytes_of(node, payload), 0, node->field->element_size);
    case FIELD_LENGTH:
        return bytes_of(node, payload).size;
    case ELEMENT:
        return element(bytes_of(node->first, payload), print_node_number(node->second, payload),
                       node->first->field->element_size);
    case CAST:
        return print_node_number(node->first, payload) & node->number;
    case CHOICE:
        return print_node_number(
            print_node_number(node->first, payload) ? node->second : node->third, payload);
    default:
        return operate(node->kind, print_node_number(node->first, payload),
                       print_node_number(node->second, payload));
    }
}

/* `conversion` is 'o', 'x' or 'X'. */
static void add_digits(struct text *out, uint64_t number, char conversion)
{
    const char *digits = conversion == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned bits = conversion == 'o' ? 3 : 4;
    size_t count = (63 - (unsigned)__builtin_clzll(number | 1)) / bits + 1;
    char *start = text_reserve(out, count);

    for (out->length += count; count; number >>= bits)
        start[--count] = digits[number & ((1U << bits) - 1)];
}

/* Puts `joint` before each byte whose index has its bit set in `places`, which repeats. */
static void add_hex_bytes(struct text *out, const uint8_t *bytes, size_t count, char joint,
                          uint16_t places)
{
    for (size_t i = 0; i < count; i++) {
        text_add_bytes(out, &joint, i && places >> i % 16 & 1);
        text_add_hex_bytes(out, bytes + i, 1);
    }
}

static void add_flags(struct text *out, const struct print_node *flags, uint64_t value)
{
    const char *joint = "";

    for (const struct field_name *flag = flags->names; flag < flags->names + flags->number;
         flag++) {
        if (!value && (int64_t)flag->value < 0)
            return text_add(out, flag->name);
        if ((int64_t)flag->value <= 0 || (value & flag->value) != flag->value)
            continue;
        text_add(out, joint);
        text_add(out, flag->name);
        joint = flags->text;
        value &= ~flag->value;
        if (!value)
            return;
    }
    if (value) {
        text_add(out, joint);
        text_add_hex(out, value);
    }
}

static void add_name(struct text *out, const struct field_name *names, size_t count, uint64_t value,
                     const char *prefix_if_none)
{
    for (size_t i = 0; i < count; i++)
        if (names[i].value == value)
            return text_add(out, names[i].name);
    text_add(out, prefix_if_none);
    add_digits(out, value, 'x');
}

static void add_array(struct text *out, const struct print_node *node, struct event_payload payload)
{
    struct event_payload array = bytes_of(node->first, payload);
    uint64_t count = print_node_number(node->second, payload);

    if (node->kind != ARRAY)
        return add_hex_bytes(out, array.raw, MIN(count, array.size), ' ',
                             node->kind == HEX ? UINT16_MAX : 0);

    uint64_t size = print_node_number(node->third, payload);

    for (size_t i = 0; size && i < MIN(count, array.size / size); i++) {
        text_add(out, i ? " " : "");
        text_add_unsigned(out, element(array, i, size));
    }
}

static bool has_bit(struct event_payload mask, size_t bit)
{
    return element(mask, bit / 8, 1) >> bit % 8 & 1;
}

static void add_cpu_list(struct text *out, struct event_payload mask)
{
    size_t start = out->length;

    for (size_t cpu = 0; cpu < mask.size * 8; cpu++) {
        bool continues = cpu && has_bit(mask, cpu - 1);

        if (has_bit(mask, cpu) && !(continues && has_bit(mask, cpu + 1)))
            text_printf(out, "%s%zu", continues ? "-" : out->length > start ? "," : "", cpu);
    }
}

static void add_string(struct text *out, const struct print_node *node,
                       struct event_payload payload)
{
    struct event_payload bytes = node->field ? bytes_of(node, payload) : payload;

    switch (node->kind) {
    case CONSTANT:
        return;
    case CPUMASK:
        return add_cpu_list(out, bytes);
    case LITERAL:
        return text_add(out, node->text);
    case CAST:
        return add_string(out, node->first, payload);
    case CHOICE:
        return add_string(out, print_node_number(node->first, payload) ? node->second : node->third,
                          payload);
    case FLAGS:
        return add_flags(out, node, print_node_number(node->first, payload));
    case SYMBOLIC:
        return add_name(out, node->names, node->number, print_node_number(node->first, payload),
                        "0x");
    case BITMASK:
        for (size_t i = bytes.size; i--;) {
            text_add_hex_bytes(out, bytes.raw + i, 1);
            text_add(out, i && i % 4 == 0 ? "," : "");
        }
        return;
    case FIELD:
    case FIELD_DATA:
        /* A pointer's names are the kernel's constant strings. */
        if (node->field && node->field->shape == FIELD_NUMBER &&
            node->field->size >= sizeof(uint32_t))
            return add_name(out, node->field->names, node->field->name_count,
                            print_node_number(node, payload), "");
        return text_add_bytes(out, bytes.raw, strnlen((const char *)bytes.raw, bytes.size));
    default:
        return add_array(out, node, payload);
    }
}

static void add_ip_address(struct text *out, int family, const uint8_t *bytes,
                           const char *extension)
{
    char text[INET6_ADDRSTRLEN];

    if (family == AF_INET && *extension == 'i')
        text_printf(out, "%03u.%03u.%03u.%03u", bytes[0], bytes[1], bytes[2], bytes[3]);
    else if (family == AF_INET || (*extension == 'I' && strchr(extension, 'c')))
        text_add(out, inet_ntop(family, bytes, text, sizeof(text)));
    else
        add_hex_bytes(out, bytes, 16, ':', *extension == 'I' ? 0x5555 : 0);
}

/* The extensions of "%p" that show what is pointed to: a UUID, or a MAC, IP or socket address. */
static void add_pointee(struct text *out, const char *extension, struct event_payload field)
{
    static const uint8_t little_endian_uuid[] = {3, 2, 1, 0, 5, 4, 7, 6};
    union {
        uint8_t bytes[sizeof(struct sockaddr_in6)];
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } copy = {0};
    bool is_mac = *extension == 'M' || *extension == 'm';
    size_t start = out->length;

    memcpy(&copy, field.raw, MIN(field.size, sizeof(copy)));
    if (is_mac) {
        for (size_t i = 0; extension[1] == 'R' && field.size >= 6 && i < 6; i++)
            copy.bytes[i] = field.raw[5 - i];
        add_hex_bytes(out, copy.bytes, 6, extension[1] == 'F' ? '-' : ':',
                      *extension == 'M' ? UINT16_MAX : 0);
    } else if (*extension == 'U') {
        for (size_t i = 0; strpbrk(extension, "lL") && field.size >= 8 && i < 8; i++)
            copy.bytes[i] = field.raw[little_endian_uuid[i]];
        add_hex_bytes(out, copy.bytes, 16, '-', 1 << 4 | 1 << 6 | 1 << 8 | 1 << 10);
        for (; strpbrk(extension, "BL") && start < out->length; start++)
            out->data[start] = (char)toupper(out->data[start]);
    } else if (extension[1] != 'S') {
        add_ip_address(out, extension[1] == '4' ? AF_INET : AF_INET6, copy.bytes, extension);
    } else if (copy.six.sin6_family == AF_INET || copy.six.sin6_family == AF_INET6) {
        bool is_six = copy.six.sin6_family == AF_INET6, has_port = strchr(extension, 'p');

        text_add(out, is_six && has_port ? "[" : "");
        add_ip_address(out, copy.six.sin6_family,
                       is_six ? copy.six.sin6_addr.s6_addr : (void *)&copy.four.sin_addr,
                       extension);
        if (has_port)
            text_printf(out, "%s:%u", is_six ? "]" : "", ntohs(copy.six.sin6_port));
    }
}

static void add_pointer(struct text *out, const struct print_piece *piece,
                        const struct record *event, struct event_payload payload)
{
    char style = piece->extension[0];

    if (style && strchr("iImMU", style))
        return add_pointee(out, piece->extension, bytes_of(piece->argument, payload));

    uint64_t address = print_node_number(piece->argument, payload);
    bool is_code = style && strchr("sSfF", style);
    struct frame frame;

    FOR_EACH_CHUNK(chunk, event) {
        if (!is_code || chunk->kind != CHUNK_SYMBOL || chunk->address != address ||
            !frame_next(chunk, &(size_t){0}, &frame) || !*frame.symbol)
            continue;
        text_add(out, frame.symbol);
        if (style == 'S' || style == 'F') {
            text_add(out, "+0x");
            add_digits(out, frame.symbol_offset, 'x');
        }
        return;
    }
    if (address)
        text_add_hex(out, address);
    else
        text_add(out, is_code ? "0x0" : "(nil)");
}

/* Returns the length of the sign or prefix, which zeros go after. */
static size_t add_number(struct text *out, const struct print_piece *piece, uint64_t value)
{
    unsigned spare = 64 - piece->bits;
    uint64_t number = value << spare >> spare;
    size_t prefix = piece->with_prefix && number ? 1 + (piece->conversion != 'o') : 0;

    switch (piece->conversion) {
    case 'd':
    case 'i':
        text_add_signed(out, (int64_t)(value << spare) >> spare);
        return number >> (piece->bits - 1);
    case 'u':
        text_add_unsigned(out, number);
        return 0;
    case 'c':
        text_add_bytes(out, &(char){(char)number}, (char)number != '\0');
        return 0;
    default:
        text_add_bytes(out, (char[]){'0', piece->conversion}, prefix);
        add_digits(out, number, piece->conversion);
        return prefix;
    }
}

/* Inserts `fill` at `place` until the text from `start` is `width` long. */
static inline void pad(struct text *out, size_t start, size_t width, size_t place, char fill)
{
    if (out->length - start >= width)
        return;

    size_t missing = width - (out->length - start);
    size_t moved = out->length - place;

    text_add_repeated(out, fill, missing);
    memmove(out->data + place + missing, out->data + place, moved);
    memset(out->data + place, fill, missing);
}

bool event_format_print(const struct event_format *format, const struct record *event,
                        struct text *out)
{
    const struct chunk *raw = record_find_chunk(event, CHUNK_RAW);

    if (!format->is_printable || !raw)
        return false;

    const struct event_payload payload = {chunk_data(raw), raw->length};

    for (const struct print_piece *piece = format->pieces; piece; piece = piece->next) {
        text_add_bytes(out, piece->text, piece->length);

        uint64_t precision = piece->precision ? print_node_number(piece->precision, payload) : 0;
        size_t start = out->length;

        if (piece->conversion == 's') {
            add_string(out, piece->argument, payload);
            if (piece->precision)
                out->length = MIN(out->length, start + (uint32_t)precision);
        } else if (piece->conversion == 'p') {
            add_pointer(out, piece, event, payload);
        } else if (piece->argument) {
            size_t digits =
                start + add_number(out, piece, print_node_number(piece->argument, payload));

            if (piece->precision)
                pad(out, digits, MIN(precision, MAX_DIGITS), digits, '0');
            else if (piece->with_zeros && !piece->to_the_left)
                pad(out, start, piece->width, digits, '0');
        }
        pad(out, start, piece->width, piece->to_the_left ? out->length : start, ' ');
    }
    return true;
}
