/* Binary search in arrays of structs that begin with a 64-bit address and are sorted by it. */
#pragma once

#include "base/util.h"

/* How many items begin at or before `address`. */
static inline size_t count_up_to(const void *items, size_t count, size_t size, uint64_t address)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = low + (count - low) / 2;

        if (*(const uint64_t *)(const void *)((const char *)items + middle * size) <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
