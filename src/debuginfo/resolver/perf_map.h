/* The names that a JIT compiler lists in /tmp/perf-PID.map, as "START SIZE name" in hex. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/map.h"

struct jit_symbol {
    uint64_t address, size;
    const char *name;
};

/* Zeroed is empty. */
struct perf_map {
    struct map buckets;
    struct arena arena;
    size_t links;
    uint64_t offset; /* up to which the file has been read */
};

/* Takes in the whole lines among `length` bytes, and returns how many bytes those were. */
size_t perf_map_parse(struct perf_map *map, const char *text, size_t length);
/* Takes in what the file has gained since the last call. */
void perf_map_read(struct perf_map *map, int fd);
/* The latest symbol that holds the address, or NULL. */
const struct jit_symbol *perf_map_at(const struct perf_map *map, uint64_t address);
void perf_map_free(struct perf_map *map);
