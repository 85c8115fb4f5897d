#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

enum {
    LONG_WORD = 24,
};

static const char hex_digits[] = "0123456789abcdef";
static const char digit_pairs[] = "00010203040506070809101112131415161718192021222324"
                                  "25262728293031323334353637383940414243444546474849"
                                  "50515253545556575859606162636465666768697071727374"
                                  "75767778798081828384858687888990919293949596979899";

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

void text_grow(struct text *text, size_t extra)
{
    text->capacity = MAX(text->capacity * 2, text->length + extra + 64);
    text->data = xrealloc(text->data, text->capacity, 1);
}

void text_add_word(struct text *text, const char *string)
{
    char *end = text_reserve(text, LONG_WORD);

#pragma GCC unroll 24
    for (size_t length = 0; length < LONG_WORD; length++) {
        if (!(end[length] = string[length])) {
            text->length += length;
            return;
        }
    }
    text_add(text, string);
}

void text_add_from_ring(struct text *text, const void *ring, uint64_t size, uint64_t offset,
                        uint64_t length)
{
    uint64_t start = offset & (size - 1);
    uint64_t first = MIN(length, size - start);

    text_add_bytes(text, (const char *)ring + start, first);
    text_add_bytes(text, ring, length - first);
}

void text_add_repeated(struct text *text, char character, size_t count)
{
    memset(text_reserve(text, count), character, count);
    text->length += count;
}

static size_t decimal_length(uint64_t number)
{
    for (size_t length = 1;; length += 4, number /= 10000) {
        if (number < 10)
            return length;
        if (number < 100)
            return length + 1;
        if (number < 1000)
            return length + 2;
        if (number < 10000)
            return length + 3;
    }
}

NOINLINE void text_add_padded(struct text *text, uint64_t number, size_t width, char pad)
{
    size_t digits = decimal_length(number);
    size_t length = MAX(digits, width);
    char *start = text_reserve(text, length);
    char *cursor = start + length;

    for (; number >= 100; number /= 100) {
        cursor -= 2;
        memcpy(cursor, digit_pairs + number % 100 * 2, 2);
    }
    *--cursor = digit_pairs[number * 2 + 1];
    if (number >= 10)
        *--cursor = digit_pairs[number * 2];
    while (cursor > start)
        *--cursor = pad;
    text->length += length;
}

void text_add_unsigned(struct text *text, uint64_t number)
{
    if (number < 10)
        text_add_char(text, (char)('0' + number));
    else if (number < 100)
        text_add_bytes(text, digit_pairs + number * 2, 2);
    else
        text_add_padded(text, number, 0, ' ');
}

void text_add_signed(struct text *text, int64_t number)
{
    if (number < 0)
        text_add_char(text, '-');
    text_add_unsigned(text, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static void add_power_of_two_base(struct text *text, uint64_t number, unsigned bits)
{
    size_t length = (64 - (unsigned)__builtin_clzll(number) + bits - 1) / bits;
    char *cursor = text_reserve(text, length) + length;

    for (; number; number >>= bits)
        *--cursor = hex_digits[number & ((1U << bits) - 1)];
    text->length += length;
}

void text_add_hex(struct text *text, uint64_t number)
{
    text_add_char(text, '0');
    if (number) {
        text_add_char(text, 'x');
        add_power_of_two_base(text, number, 4);
    }
}

void text_add_octal(struct text *text, uint64_t number)
{
    text_add_char(text, '0');
    if (number)
        add_power_of_two_base(text, number, 3);
}

void text_add_hex_bytes(struct text *text, const void *bytes, size_t length)
{
    const uint8_t *input = bytes;
    char *output = text_reserve(text, length * 2);

    for (size_t i = 0; i < length; i++) {
        *output++ = hex_digits[input[i] >> 4];
        *output++ = hex_digits[input[i] & 15];
    }
    text->length += length * 2;
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list arguments;

    for (size_t room = 128;;) {
        char *end = text_reserve(text, room);

        va_start(arguments, format);
        int length = vsnprintf(end, room + 1, format, arguments);
        va_end(arguments);
        if (length < 0)
            return;
        if ((size_t)length <= room) {
            text->length += (size_t)length;
            return;
        }
        room = (size_t)length;
    }
}

const char *text_string(struct text *text)
{
    *text_reserve(text, 0) = '\0';
    return text->data;
}

char *text_take(struct text *text)
{
    text_string(text);
    char *string = text->data;

    *text = (struct text){0};
    return string;
}
