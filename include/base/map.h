/* A hash map from 64-bit keys to non-NULL pointers, which it does not own. Zeroed is empty. */
#pragma once

#include "base/util.h"

struct map {
    struct map_slot *slots;
    size_t capacity;
    size_t count;
};

/* Each returns the value that the key had, or NULL. */
void *map_get(const struct map *map, uint64_t key);
void *map_put(struct map *map, uint64_t key, void *value);
void *map_remove(struct map *map, uint64_t key);

/* Empties the map, and passes each value to `free_value` unless that is NULL. */
void map_free(struct map *map, void (*free_value)(void *));

/* The next value in no particular order, or NULL. Start `*position` at 0; do not change the map. */
void *map_next(const struct map *map, size_t *position);

/* `value` is a variable of the caller's. */
#define FOR_EACH_MAP_VALUE(value, map) \
    for (size_t map_position = 0; ((value) = map_next(map, &map_position));)

/* All `count` values, for the caller to free. `compare` gets the addresses of two of them. */
void **map_sorted(const struct map *map, int (*compare)(const void *, const void *));

/* A key for bytes. Different bytes can share one, so compare them where that matters. */
uint64_t hash_bytes(const void *bytes, size_t length, uint64_t seed);
