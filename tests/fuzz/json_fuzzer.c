/* Whatever the bytes, a JSON string is valid, harmless to a terminal, and gives them back. */
#include <assert.h>
#include <stdlib.h>

#include "base/escape.h"
#include "format/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint32_t read_hex(const char **cursor, size_t digits)
{
    char copy[5] = {0};
    char *end;

    memcpy(copy, *cursor, digits);
    *cursor += digits;

    uint32_t number = (uint32_t)strtoul(copy, &end, 16);

    assert(end == copy + digits);
    return number;
}

static void add_utf8(struct text *text, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    text_add_char(text, (char)(leads[more] | character >> 6 * more));
    while (more--)
        text_add_char(text, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

static uint32_t read_escape(const char **cursor)
{
    static const char letters[] = "tnr\"\\";
    char letter = *(*cursor)++;

    if (letter != 'u') {
        assert(letter && strchr(letters, letter));
        return (uint8_t) "\t\n\r\"\\"[strchr(letters, letter) - letters];
    }

    uint32_t unit = read_hex(cursor, 4);

    if (unit < 0xd800 || unit > 0xdfff)
        return unit;
    assert(unit < 0xdc00 && strncmp(*cursor, "\\u", 2) == 0);
    *cursor += 2;
    return 0x10000 + ((unit - 0xd800) << 10) + (read_hex(cursor, 4) - 0xdc00);
}

static void read_string(const char *cursor, struct text *bytes)
{
    const char *end = cursor + strlen(cursor) - 1;

    assert(*cursor == '"' && *end == '"' && cursor != end);
    for (cursor++; cursor != end;) {
        uint32_t character = 0;
        size_t size = utf8_decode((const uint8_t *)cursor, (size_t)(end - cursor), &character);

        assert(size && character != '"' && unicode_is_printable(character));
        cursor += size;
        add_utf8(bytes, character == '\\' ? read_escape(&cursor) : character);
        assert(cursor <= end);
    }
}

static void read_bytes(const char *cursor, struct text *bytes)
{
    static const char opening[] = "{\"hex\":\"";

    if (strncmp(cursor, opening, strlen(opening)) != 0) {
        read_string(cursor, bytes);
        return;
    }
    for (cursor += strlen(opening); *cursor != '"';)
        text_add_char(bytes, (char)read_hex(&cursor, 2));
    assert(strcmp(cursor, "\"}") == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text json = {0};
    struct text bytes = {0};

    json_add_bytes(&json, data, size);
    read_bytes(text_string(&json), &bytes);
    assert(bytes.length == size && (size == 0 || memcmp(bytes.data, data, size) == 0));

    json.length = bytes.length = 0;
    json_add_text(&json, data, size);
    read_string(text_string(&json), &bytes);
    assert(bytes.length >= size && utf8_is_valid(bytes.data, bytes.length));

    text_free(&json);
    text_free(&bytes);
    return 0;
}
