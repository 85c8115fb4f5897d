#include "base/escape.h"

enum {
    BLOCK = 16,
};

size_t utf8_decode(const uint8_t *bytes, size_t length, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};

    if (length == 0)
        return 0;
    if (bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;

    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t value = bytes[0] & (0x7fU >> size);

    if (size > length)
        return 0;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return size;
}

bool utf8_is_valid(const void *bytes, size_t length)
{
    uint32_t character;

    for (size_t at = 0, size; at < length; at += size) {
        size = utf8_decode((const uint8_t *)bytes + at, length - at, &character);
        if (size == 0)
            return false;
    }
    return true;
}

bool unicode_is_printable(uint32_t character)
{
    static const uint32_t hidden[][2] = {
        {0x0, 0x1f},      {0x7f, 0x9f},     {0xad, 0xad},     {0x61c, 0x61c},
        {0x180e, 0x180e}, {0x200b, 0x200f}, {0x2028, 0x202e}, {0x2060, 0x206f},
        {0xfeff, 0xfeff}, {0xfff9, 0xfffb}, {0xfffe, 0xffff}, {0xe0000, 0xe007f},
    };

    for (size_t i = 0; i < ARRAY_SIZE(hidden) && character >= hidden[i][0]; i++)
        if (character <= hidden[i][1])
            return false;
    return true;
}

static char *put_escape(char *output, uint8_t byte, bool digit_follows)
{
    *output++ = '\\';
    if (byte == '"' || byte == '\\') {
        *output++ = (char)byte;
    } else if (byte >= '\t' && byte <= '\r') {
        *output++ = "tnvfr"[byte - '\t'];
    } else {
        if (digit_follows || byte >= 0100)
            *output++ = (char)('0' + (byte >> 6));
        if (digit_follows || byte >= 010)
            *output++ = (char)('0' + (byte >> 3 & 7));
        *output++ = (char)('0' + (byte & 7));
    }
    return output;
}

/* Each of these sets the top bit of some byte if the word holds such a byte, and of none if not. */

static inline uint64_t has_byte(uint64_t word, uint8_t byte)
{
    word ^= EACH_BYTE(byte);
    return (word - EACH_BYTE(1)) & ~word;
}

static inline uint64_t has_special(uint64_t word)
{
    return (word - EACH_BYTE(' ')) | (word + EACH_BYTE(1)) | word | has_byte(word, '"') |
           has_byte(word, '\\');
}

static inline uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof(word));
    return word;
}

static inline uint64_t has_special_or_bracket(uint64_t word)
{
    return has_special(word) | has_byte(word | EACH_BYTE('<' ^ '>'), '>');
}

bool is_plain_between_brackets(const void *bytes, size_t length)
{
    const uint8_t *start = bytes;
    uint64_t found = 0;

    if (length < sizeof(found)) {
        for (size_t at = 0; at < length; at++)
            found |= has_special_or_bracket(EACH_BYTE(start[at]));
    } else {
        for (size_t at = 0; at < length; at += sizeof(found))
            found |= has_special_or_bracket(word_at(start + MIN(at, length - sizeof(found))));
    }
    return !(found & EACH_BYTE(0x80));
}

static inline bool block_is_plain(const uint8_t *bytes)
{
    int8_t block __attribute__((vector_size(BLOCK)));
    uint64_t found[2];

    memcpy(&block, bytes, BLOCK);
    block = (block < ' ') | (block > '~') | (block == '"') | (block == '\\');
    memcpy(found, &block, BLOCK);
    return !(found[0] | found[1]);
}

/* Copies whole blocks that need no escape, the last of which may overlap. Gives their length. */
static inline size_t copy_plain_start(char *output, const uint8_t *bytes, size_t length)
{
    size_t done = 0;

    while (done < length && length >= BLOCK) {
        size_t at = MIN(done, length - BLOCK);

        if (!block_is_plain(bytes + at))
            break;
        memcpy(output + at, bytes + at, BLOCK);
        done = at + BLOCK;
    }
    return done;
}

/* UTF-8 with no control but those of text for a terminal. Either end may be inside a character. */
static bool is_text(const uint8_t *bytes, size_t length)
{
    size_t at = 0, size;
    uint32_t character;

    while (at < MIN(length, 3) && (bytes[at] & 0xc0) == 0x80)
        at++;
    for (; (size = utf8_decode(bytes + at, length - at, &character)); at += size)
        if (character < ' ' && character != '\033' && (character < '\a' || character > '\r'))
            return false;
    return at == length || (length - at < 4 && bytes[at] >= 0xc2 && bytes[at] <= 0xf4 &&
                            (length - at == 1 || (bytes[length - 1] & 0xc0) == 0x80));
}

enum letters {
    LETTERS_SHOWN,
    LETTERS_IF_TEXT,
    LETTERS_ESCAPED,
};

static void escape(struct text *text, const uint8_t *bytes, size_t length, bool quoted,
                   enum letters letters)
{
    char *output = text_reserve(text, length * 4);
    size_t at = copy_plain_start(output, bytes, length);

    for (output += at; at < length;) {
        uint8_t byte = bytes[at];
        uint32_t character;

        if (at % 8 == 0 && length - at >= 8 &&
            !(has_special(word_at(bytes + at)) & EACH_BYTE(0x80))) {
            output = mempcpy(output, bytes + at, 8);
            at += 8;
            continue;
        }
        if (byte >= ' ' && byte <= '~' && !(quoted && (byte == '"' || byte == '\\'))) {
            *output++ = (char)byte;
            at++;
            continue;
        }
        if (byte >= 0x80 && letters == LETTERS_IF_TEXT)
            letters = is_text(bytes, length) ? LETTERS_SHOWN : LETTERS_ESCAPED;

        size_t size = byte < 0x80 || letters == LETTERS_ESCAPED
                          ? 0
                          : utf8_decode(bytes + at, length - at, &character);

        if (size && unicode_is_printable(character)) {
            output = mempcpy(output, bytes + at, size);
            at += size;
        } else {
            at++;
            output = put_escape(output, byte, at < length && bytes[at] >= '0' && bytes[at] <= '9');
        }
    }
    text->length = (size_t)(output - text->data);
}

void escape_plain(struct text *text, const void *bytes, size_t length)
{
    escape(text, bytes, length, false, LETTERS_SHOWN);
}

void escape_quoted(struct text *text, const void *bytes, size_t length)
{
    text_add_char(text, '"');
    escape(text, bytes, length, true, LETTERS_SHOWN);
    text_add_char(text, '"');
}

void escape_buffer(struct text *text, const void *bytes, size_t length, bool is_binary)
{
    text_add_char(text, '"');
    escape(text, bytes, length, true, is_binary ? LETTERS_ESCAPED : LETTERS_IF_TEXT);
    text_add_char(text, '"');
}
