#include "debuginfo/resolver/perf_map.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    BUCKET_BITS = 14,
    LARGEST_SYMBOL = 16 << 20,
    LARGEST_FILE = 128 << 20,
    MAX_LINKS = 2 << 20,
    LONGEST_LINE = 1 << 16,
};

/* Each bucket lists the symbols that touch its addresses, latest first. */
struct jit_link {
    const struct jit_symbol *symbol;
    struct jit_link *next;
};

static void parse_line(struct perf_map *map, const char *bytes, size_t length)
{
    char numbers[48] = {0}, *size, *name;

    length -= length && bytes[length - 1] == '\r';
    memcpy(numbers, bytes, MIN(length, sizeof(numbers) - 1));

    struct jit_symbol parsed = {.address = strtoull(numbers, &size, 16)};

    parsed.size = strtoull(size, &name, 16);
    if (*size != ' ' || *name != ' ' || parsed.size - 1 >= LARGEST_SYMBOL ||
        parsed.address + parsed.size < parsed.address || map->links >= MAX_LINKS)
        return;

    size_t skipped = (size_t)(name + 1 - numbers);
    struct jit_symbol *symbol = arena_alloc(&map->arena, sizeof(*symbol));

    *symbol = parsed;
    symbol->name = arena_copy(&map->arena, bytes + skipped, length - skipped);
    for (uint64_t bucket = parsed.address >> BUCKET_BITS;
         bucket <= (parsed.address + parsed.size - 1) >> BUCKET_BITS; bucket++) {
        struct jit_link *link = arena_alloc(&map->arena, sizeof(*link));

        link->symbol = symbol;
        link->next = map_put(&map->buckets, bucket, link);
        map->links++;
    }
}

size_t perf_map_parse(struct perf_map *map, const char *text, size_t length)
{
    size_t used = 0;

    for (const char *end; (end = memchr(text + used, '\n', length - used));) {
        parse_line(map, text + used, (size_t)(end - text) - used);
        used = (size_t)(end - text) + 1;
    }
    return used;
}

void perf_map_read(struct perf_map *map, int fd)
{
    char block[LONGEST_LINE];
    ssize_t got;

    while (map->offset < LARGEST_FILE &&
           (got = pread(fd, block, sizeof(block), (off_t)map->offset)) > 0) {
        size_t used = perf_map_parse(map, block, (size_t)got);

        /* The last line may still be being written. */
        if (!used && got < LONGEST_LINE)
            return;
        map->offset += used ? used : LONGEST_LINE;
    }
}

const struct jit_symbol *perf_map_at(const struct perf_map *map, uint64_t address)
{
    const struct jit_link *link = map_get(&map->buckets, address >> BUCKET_BITS);

    while (link && address - link->symbol->address >= link->symbol->size)
        link = link->next;
    return link ? link->symbol : NULL;
}

void perf_map_free(struct perf_map *map)
{
    map_free(&map->buckets, NULL);
    arena_free(&map->arena);
    *map = (struct perf_map){0};
}
