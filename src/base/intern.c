#include "base/intern.h"

/* Followed by the value, and then the key. */
struct interned {
    struct interned *same_hash;
    size_t length, size;
};

void *intern(struct interner *interner, const void *key, size_t length, size_t size, bool *is_new)
{
    uint64_t hash = hash_bytes(key, length, size);
    struct interned *entry = map_get(&interner->by_hash, hash);

    while (entry && (entry->length != length || entry->size != size ||
                     memcmp(interned_key(entry + 1, size), key, length) != 0))
        entry = entry->same_hash;
    if (is_new)
        *is_new = !entry;
    if (!entry) {
        entry = arena_alloc(&interner->memory, sizeof(*entry) + ALIGN8(size) + length + 1);
        *entry = (struct interned){map_put(&interner->by_hash, hash, entry), length, size};
        memcpy((char *)(entry + 1) + ALIGN8(size), key, length);
    }
    return entry + 1;
}

void interner_free(struct interner *interner)
{
    map_free(&interner->by_hash, NULL);
    arena_free(&interner->memory);
}
