#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct map_slot {
    uint64_t key;
    void *value;
};

static uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return bits ^ bits >> 29;
}

static size_t home_of(const struct map *map, uint64_t key)
{
    return mix(key) & (map->capacity - 1);
}

static struct map_slot *slot_for(const struct map *map, uint64_t key)
{
    size_t index = home_of(map, key);

    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? slot_for(map, key)->value : NULL;
}

static void grow(struct map *map)
{
    struct map old = *map;

    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = xcalloc(map->capacity, sizeof(*map->slots));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *slot_for(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void *map_put(struct map *map, uint64_t key, void *value)
{
    if (map->count * 2 >= map->capacity)
        grow(map);

    struct map_slot *slot = slot_for(map, key);
    void *previous = slot->value;

    *slot = (struct map_slot){key, value};
    map->count += !previous;
    return previous;
}

void *map_remove(struct map *map, uint64_t key)
{
    if (map->count == 0)
        return NULL;

    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot_for(map, key) - map->slots);
    void *value = map->slots[hole].value;

    if (!value)
        return NULL;
    /* Pull back each later entry that the hole would cut off from its home. */
    for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        if (((i - home_of(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return value;
}

void *map_next(const struct map *map, size_t *position)
{
    while (*position < map->capacity) {
        void *value = map->slots[(*position)++].value;

        if (value)
            return value;
    }
    return NULL;
}

void map_free(struct map *map, void (*free_value)(void *))
{
    void *value;

    if (free_value)
        FOR_EACH_MAP_VALUE(value, map)
            free_value(value);
    free(map->slots);
    *map = (struct map){0};
}

void **map_sorted(const struct map *map, int (*compare)(const void *, const void *))
{
    void **values = xcalloc(map->count + 1, sizeof(*values));
    size_t count = 0;
    void *value;

    FOR_EACH_MAP_VALUE(value, map)
        values[count++] = value;
    qsort(values, count, sizeof(*values), compare);
    return values;
}

uint64_t hash_bytes(const void *bytes, size_t length, uint64_t seed)
{
    uint64_t hash = mix(seed + length + 1);

    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = 0;

        memcpy(&word, (const char *)bytes + at, MIN(length - at, sizeof(word)));
        hash = mix(mix(hash) + word);
    }
    return hash;
}
