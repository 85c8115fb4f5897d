/* One zeroed value for each distinct key of bytes, kept until the end. Zeroed is empty. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/map.h"

struct interner {
    struct map by_hash;
    struct arena memory;
};

/* The value, of `size` bytes, that goes with the key. `is_new` may be NULL. */
void *intern(struct interner *interner, const void *key, size_t length, size_t size, bool *is_new);

/* The terminated copy of the key, aligned to 8, that `value` of that size goes with. */
static inline const void *interned_key(const void *value, size_t size)
{
    return (const char *)value + ALIGN8(size);
}

void interner_free(struct interner *interner);
