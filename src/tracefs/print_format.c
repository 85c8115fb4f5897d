#include "tracefs/print_format.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "tracefs/field_names.h"
#include "tracefs/print_compiler.h"
#include "view/samples/columns.h"

#define PRINT_MARK "\nprint fmt: "

enum {
    WIDEST = 256,
};

/* Literal text, then one conversion unless it is the last. */
struct piece {
    const char *text;
    size_t length;
    const struct expression *argument;
    char conversion; /* as in printf, or 'S' and 'F' for a symbol with and without its offset */
    bool to_the_left, with_zeros, with_prefix;
    unsigned width, bits;
};

struct print_format {
    struct event_format *fields;
    struct piece *pieces;
    size_t count;
};

/* Reads what follows a '%'. Returns its end, or NULL. */
static const char *read_conversion(const char *next, struct piece *piece)
{
    for (; *next && strchr("-0#", *next); next++) {
        piece->to_the_left |= *next == '-';
        piece->with_zeros |= *next == '0';
        piece->with_prefix |= *next == '#';
    }
    for (; isdigit((unsigned char)*next) && piece->width <= WIDEST; next++)
        piece->width = piece->width * 10 + (unsigned)(*next - '0');
    for (piece->bits = 32; *next && strchr("hlLzZ", *next); next++)
        piece->bits = *next == 'h' ? MAX(piece->bits / 2, 8) : 64;
    if (!*next || !strchr("diuxocsp", *next) || piece->width > WIDEST)
        return NULL;
    piece->conversion = *next++;
    if (piece->conversion != 'p')
        return next;
    piece->bits = 64;
    if (*next && strchr("sfSF", *next))
        piece->conversion = isupper((unsigned char)*next++) ? 'S' : 'F';
    return isalpha((unsigned char)*next) ? NULL : next;
}

static bool compile_pieces(struct print_format *format, const char *next, struct tokens arguments)
{
    struct text safe = {0};

    while (next && *next) {
        struct piece *piece = ARRAY_PUSH(format->pieces, format->count);
        size_t length = strcspn(next, "%");
        bool is_percent = next[length] && next[length + 1] == '%';

        safe.length = 0;
        escape_plain(&safe, next, length + is_percent);
        piece->text = arena_copy(&format->fields->memory, text_string(&safe), safe.length);
        piece->length = safe.length;
        next += length + (is_percent ? 2 : 0);
        if (is_percent || !*next || !(next = read_conversion(next + 1, piece)))
            continue;
        piece->argument = (piece->conversion == 's' ? compile_string : compile_number)(
            format->fields, tokens_take_item(&arguments));
        if (!piece->argument)
            next = NULL;
    }
    text_free(&safe);
    return next != NULL;
}

static bool compile_tokens(struct print_format *format, struct tokens run)
{
    struct text pattern = {0};
    struct tokens literals = tokens_take_item(&run);

    take_literals(&literals, &pattern);
    while (pattern.length && pattern.data[pattern.length - 1] == '\n')
        pattern.length--;

    bool is_known =
        literals.first == literals.end && compile_pieces(format, text_string(&pattern), run);

    text_free(&pattern);
    return is_known;
}

struct print_format *print_format_compile(const char *text, size_t length)
{
    struct print_format *format = xcalloc(1, sizeof(*format));
    const char *start = memmem(text, length, PRINT_MARK, strlen(PRINT_MARK));
    struct token *tokens = NULL;
    size_t count;

    format->fields = event_format_parse(text, length);
    if (format->fields && start) {
        start += strlen(PRINT_MARK);

        size_t left = length - (size_t)(start - text);
        const char *enums = memmem(start, left, FIELD_NAMES_MARK, strlen(FIELD_NAMES_MARK));

        tokens = tokens_split(start, enums ? (size_t)(enums - start) : left, &count);
    }

    bool is_known = tokens && compile_tokens(format, (struct tokens){tokens, tokens + count});

    free(tokens);
    if (is_known)
        return format;
    print_format_free(format);
    return NULL;
}

void print_format_free(struct print_format *format)
{
    if (format->fields)
        event_format_free(format->fields);
    free(format->pieces);
    free(format);
}

static void add_symbol(struct text *out, const struct record *event, uint64_t address,
                       bool with_offset)
{
    struct frame frame;

    if (!find_symbol(event, address, &frame) || !frame.symbol[0]) {
        text_add(out, "0x");
        return add_bare_hex(out, address, 0);
    }
    escape_plain(out, frame.symbol, strlen(frame.symbol));
    if (with_offset) {
        text_add(out, "+0x");
        add_bare_hex(out, frame.symbol_offset, 0);
    }
}

/* Returns the length of the sign or prefix, which zeros go after. */
static size_t add_number(struct text *out, const struct piece *piece, uint64_t value,
                         const struct record *event)
{
    unsigned spare = 64 - piece->bits;
    uint64_t number = value << spare >> spare;

    switch (piece->conversion) {
    case 'd':
    case 'i':
        text_add_signed(out, (int64_t)(value << spare) >> spare);
        return number >> (piece->bits - 1);
    case 'u':
        text_add_unsigned(out, number);
        return 0;
    case 'o':
        text_printf(out, piece->with_prefix ? "%#llo" : "%llo", (unsigned long long)number);
        return 0;
    case 'c':
        escape_plain(out, &(char){(char)number}, (char)number != '\0');
        return 0;
    case 'S':
    case 'F':
        add_symbol(out, event, number, piece->conversion == 'S');
        return 0;
    default:
        if (piece->conversion == 'x' && !(piece->with_prefix && number)) {
            add_bare_hex(out, number, 0);
            return 0;
        }
        if (number)
            text_add_hex(out, number);
        else
            text_add(out, "(nil)");
        return strlen("0x");
    }
}

static void pad(struct text *out, size_t start, size_t prefix, const struct piece *piece)
{
    size_t missing = piece->width - (out->length - start);
    bool with_zeros = piece->with_zeros && strchr("diuxo", piece->conversion);
    size_t place = start + (with_zeros ? prefix : 0);
    size_t moved = out->length - place;

    text_add_repeated(out, ' ', missing);
    if (piece->to_the_left)
        return;
    memmove(out->data + place + missing, out->data + place, moved);
    memset(out->data + place, with_zeros ? '0' : ' ', missing);
}

void print_format_add(const struct print_format *format, const struct record *event,
                      struct text *out)
{
    const struct chunk *raw = record_find_chunk(event, CHUNK_RAW);
    struct event_bytes bytes = {raw ? chunk_data(raw) : (const void *)event, raw ? raw->length : 0};

    for (size_t i = 0; i < format->count; i++) {
        const struct piece *piece = &format->pieces[i];
        size_t prefix = 0;

        text_add_bytes(out, piece->text, piece->length);

        size_t start = out->length;

        if (piece->conversion == 's')
            expression_add_string(piece->argument, bytes, out);
        else if (piece->argument)
            prefix = add_number(out, piece, expression_number(piece->argument, bytes), event);
        if (out->length - start < piece->width)
            pad(out, start, prefix, piece);
    }
}
