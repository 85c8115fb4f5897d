#include "format/json.h"

#include "base/escape.h"

#define LARGEST_EXACT (INT64_C(1) << 53)

enum {
    REPLACEMENT_CHARACTER = 0xfffd,
    LONGEST_ESCAPE = 6, /* for one byte */
};

static char *put_code_unit(char *output, uint32_t unit)
{
    *output++ = '\\';
    *output++ = 'u';
    for (int shift = 12; shift >= 0; shift -= 4)
        *output++ = "0123456789abcdef"[unit >> shift & 15];
    return output;
}

static char *put_escape(char *output, uint32_t character)
{
    static const char letters[] = {
        ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};

    if (character < sizeof(letters) && letters[character]) {
        *output++ = '\\';
        *output++ = letters[character];
        return output;
    }
    if (character <= 0xffff)
        return put_code_unit(output, character);
    output = put_code_unit(output, 0xd800 + ((character - 0x10000) >> 10));
    return put_code_unit(output, 0xdc00 + (character & 0x3ff));
}

/* With `exact`, adds nothing and fails if the bytes are not UTF-8. */
static bool add_quoted(struct text *text, const uint8_t *bytes, size_t length, bool exact)
{
    char *output = text_reserve(text, length * LONGEST_ESCAPE + 2);

    *output++ = '"';
    for (size_t at = 0; at < length;) {
        uint8_t byte = bytes[at];
        uint32_t character = REPLACEMENT_CHARACTER;

        if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\') {
            *output++ = (char)byte;
            at++;
            continue;
        }
        size_t size = utf8_decode(bytes + at, length - at, &character);

        if (size == 0 && exact)
            return false;
        if (size > 1 && unicode_is_printable(character))
            output = mempcpy(output, bytes + at, size);
        else
            output = put_escape(output, character);
        at += MAX(size, 1);
    }
    *output++ = '"';
    text->length = (size_t)(output - text->data);
    return true;
}

void json_add_text(struct text *text, const void *bytes, size_t length)
{
    add_quoted(text, bytes, length, false);
}

void json_add_string(struct text *text, const char *string)
{
    json_add_text(text, string, strlen(string));
}

void json_add_bytes(struct text *text, const void *bytes, size_t length)
{
    if (add_quoted(text, bytes, length, true))
        return;
    text_add(text, "{\"hex\":\"");
    text_add_hex_bytes(text, bytes, length);
    text_add(text, "\"}");
}

void json_add_unsigned(struct text *text, uint64_t number)
{
    if (number > LARGEST_EXACT)
        text_add_char(text, '"');
    text_add_unsigned(text, number);
    if (number > LARGEST_EXACT)
        text_add_char(text, '"');
}

void json_add_signed(struct text *text, int64_t number)
{
    bool quoted = number > LARGEST_EXACT || number < -LARGEST_EXACT;

    if (quoted)
        text_add_char(text, '"');
    text_add_signed(text, number);
    if (quoted)
        text_add_char(text, '"');
}

void json_add_address(struct text *text, uint64_t address)
{
    text_add(text, address ? "\"" : "\"0x");
    text_add_hex(text, address);
    text_add_char(text, '"');
}

void json_add_command_line(struct text *text, const struct chunk *line)
{
    const char *words = chunk_data(line);

    text_add_char(text, '[');
    for (size_t at = 0, length; at < line->length; at += length + 1) {
        length = strnlen(words + at, line->length - at);
        text_add(text, at ? "," : "");
        json_add_bytes(text, words + at, length);
    }
    text_add_char(text, ']');
}
