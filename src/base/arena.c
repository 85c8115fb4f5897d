#include "base/arena.h"

#include <stdlib.h>

#include "base/alloc.h"

enum {
    BLOCK_SIZE = 64 * 1024
};

struct arena_block {
    struct arena_block *older;
    size_t size;
    char memory[];
};

static void use_block(struct arena *arena, struct arena_block *block)
{
    *arena = (struct arena){.blocks = block, .next = block->memory, .left = block->size};
}

void arena_grow(struct arena *arena, size_t size)
{
    size = MAX(size, BLOCK_SIZE);

    struct arena_block *block = xmalloc(sizeof(*block) + size);

    block->older = arena->blocks;
    block->size = size;
    use_block(arena, block);
}

char *arena_copy(struct arena *arena, const void *bytes, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);

    return length ? memcpy(copy, bytes, length) : copy;
}

void arena_reset(struct arena *arena)
{
    struct arena_block *block = arena->blocks;

    if (!block)
        return;
    while (block->older) {
        struct arena_block *newer = block;

        block = block->older;
        free(newer);
    }
    use_block(arena, block);
}

void arena_free(struct arena *arena)
{
    arena_reset(arena);
    free(arena->blocks);
    *arena = (struct arena){0};
}
