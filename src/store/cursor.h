/* Reads untrusted bytes in either byte order. Past the end, it gives zeros and sets `failed`. */
#pragma once

#include <byteswap.h>
#include <stdbool.h>
#include <string.h>

#include "base/util.h"

struct cursor {
    const char *next;
    size_t left;
    bool swapped;
    bool failed;
};

/* NULL if there are too few. */
static inline const char *take_bytes(struct cursor *cursor, uint64_t length)
{
    const char *bytes = cursor->next;

    if (cursor->failed || length > cursor->left) {
        cursor->failed = true;
        return NULL;
    }
    cursor->next += length;
    cursor->left -= length;
    return bytes;
}

static inline uint32_t take_u32(struct cursor *cursor)
{
    uint32_t number = 0;
    const char *bytes = take_bytes(cursor, sizeof(number));

    if (bytes)
        memcpy(&number, bytes, sizeof(number));
    return cursor->swapped ? bswap_32(number) : number;
}

static inline uint64_t take_u64(struct cursor *cursor)
{
    uint64_t number = 0;
    const char *bytes = take_bytes(cursor, sizeof(number));

    if (bytes)
        memcpy(&number, bytes, sizeof(number));
    return cursor->swapped ? bswap_64(number) : number;
}

/* A string that takes up `length` bytes with its terminator and padding; or "". */
static inline const char *take_padded_string(struct cursor *cursor, uint64_t length)
{
    const char *string = take_bytes(cursor, length);

    return string && memchr(string, '\0', length) ? string : "";
}

static inline const char *take_terminated_string(struct cursor *cursor)
{
    return take_padded_string(cursor, cursor->left ? strnlen(cursor->next, cursor->left) + 1 : 1);
}

/* A string after its 32-bit length, as features hold them. */
static inline const char *take_counted_string(struct cursor *cursor)
{
    return take_padded_string(cursor, take_u32(cursor));
}
