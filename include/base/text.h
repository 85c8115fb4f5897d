/* A growing byte buffer, with number formatting much faster than printf's. Zeroed is empty. */
#pragma once

#include <string.h>

#include "base/util.h"

struct text {
    char *data; /* not terminated: see text_string() */
    size_t length;
    size_t capacity;
};

void text_free(struct text *text);
COLD void text_grow(struct text *text, size_t extra);

/* Gives room for `extra` bytes at the end. The caller adds what it used to `length`. */
static inline char *text_reserve(struct text *text, size_t extra)
{
    if (UNLIKELY(text->capacity - text->length <= extra))
        text_grow(text, extra);
    return text->data + text->length;
}

static inline void text_add_bytes(struct text *text, const void *bytes, size_t length)
{
    if (!length)
        return;

    char *end = text_reserve(text, length);

    text->length += length;
    memcpy(end, bytes, length);
}

/* Bytes that may run past the end of a ring. Its `size` is a power of two. */
void text_add_from_ring(struct text *text, const void *ring, uint64_t size, uint64_t offset,
                        uint64_t length);

static inline void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

static inline void text_add_char(struct text *text, char character)
{
    char *end = text_reserve(text, 1);

    text->length++;
    *end = character;
}

/* As text_add(), and quicker for a string of a few bytes. */
void text_add_word(struct text *text, const char *string);
void text_add_repeated(struct text *text, char character, size_t count);
void text_add_unsigned(struct text *text, uint64_t number);
void text_add_signed(struct text *text, int64_t number);
/* Right-aligned in at least `width` columns, filled with `pad`. */
void text_add_padded(struct text *text, uint64_t number, size_t width, char pad);
/* As printf's "%#x" and "%#o": zero is "0". */
void text_add_hex(struct text *text, uint64_t number);
void text_add_octal(struct text *text, uint64_t number);
/* Two hex digits a byte, with no prefix. */
void text_add_hex_bytes(struct text *text, const void *bytes, size_t length);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2);

/* The contents with a terminator, valid until the next change. */
const char *text_string(struct text *text);
/* The same for the caller to free; the text is left empty. */
char *text_take(struct text *text);
