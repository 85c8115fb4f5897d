#include "order/sorter.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    BLOCK_SIZE = 256 * 1024,
    MOST_SPARES = 8,
};

/* Records are copied once, into blocks that are used again when all of theirs have left. */
struct block {
    struct block *next_spare;
    size_t size, used, records;
    uint64_t data[];
};

struct entry {
    uint64_t time;
    const struct record *record;
    struct block *block;
};

struct sorter {
    struct relay relay;
    struct block *current, *spares;
    size_t spare_count;
    struct entry *entries, *scratch;
    size_t count, capacity;
    size_t sorted; /* the entries before this one are in order */
};

static void retire_block(struct sorter *sorter, struct block *block)
{
    if (block->size != BLOCK_SIZE || sorter->spare_count == MOST_SPARES) {
        free(block);
        return;
    }
    block->next_spare = sorter->spares;
    sorter->spares = block;
    sorter->spare_count++;
}

static void start_block(struct sorter *sorter, size_t size)
{
    struct block *block = sorter->spares;

    size = MAX(size, (size_t)BLOCK_SIZE);
    if (block && size == BLOCK_SIZE) {
        sorter->spares = block->next_spare;
        sorter->spare_count--;
    } else {
        block = xmalloc(sizeof(*block) + size);
    }
    *block = (struct block){.size = size};
    if (sorter->current && sorter->current->records == 0)
        retire_block(sorter, sorter->current);
    sorter->current = block;
}

static void accept_record(struct stage *stage, const struct record *record)
{
    struct sorter *sorter = CONTAINER_OF(stage, struct sorter, relay.stage);

    if (UNLIKELY(sorter->current->size - sorter->current->used < record->size))
        start_block(sorter, record->size);
    if (UNLIKELY(sorter->count == sorter->capacity)) {
        sorter->capacity = sorter->capacity * 2 + 1024;
        sorter->entries = xrealloc(sorter->entries, sorter->capacity, sizeof(struct entry));
        sorter->scratch = xrealloc(sorter->scratch, sorter->capacity, sizeof(struct entry));
    }

    struct block *block = sorter->current;
    size_t count = sorter->count++;
    const struct record *copy = memcpy((char *)block->data + block->used, record, record->size);

    __builtin_prefetch((const char *)copy + 1024, 1);
    block->used += record->size;
    block->records++;
    sorter->entries[count] = (struct entry){record->time, copy, block};
    if (sorter->sorted == count && (!count || sorter->entries[count - 1].time <= record->time))
        sorter->sorted++;
}

/* Touches only where the two runs overlap, which is little for records that are nearly in order. */
static void merge(struct entry *entries, size_t middle, size_t count, struct entry *scratch)
{
    size_t place = middle;

    while (place > 0 && entries[place - 1].time > entries[middle].time)
        place--;

    size_t left_count = middle - place;

    for (size_t i = 0; i < left_count; i++)
        scratch[i] = entries[place + i];
    for (size_t left = 0, right = middle; left < left_count; place++) {
        if (right < count && entries[right].time < scratch[left].time)
            entries[place] = entries[right++];
        else
            entries[place] = scratch[left++];
    }
}

static void sort(struct entry *entries, size_t sorted, size_t count, struct entry *scratch)
{
    size_t middle = sorted > 1 ? sorted : count / 2;

    if (count < 2 || sorted == count)
        return;
    if (sorted <= 1)
        sort(entries, 0, middle, scratch);
    sort(entries + middle, 0, count - middle, scratch);
    merge(entries, middle, count, scratch);
}

static void release_entry(struct sorter *sorter, const struct entry *entry)
{
    if (--entry->block->records == 0 && entry->block != sorter->current)
        retire_block(sorter, entry->block);
}

static void pass_through(struct sorter *sorter, uint64_t last)
{
    struct stage *next = sorter->relay.next;
    size_t passed = 0;

    sort(sorter->entries, sorter->sorted, sorter->count, sorter->scratch);
    for (; passed < sorter->count && sorter->entries[passed].time <= last; passed++) {
        __builtin_prefetch(sorter->entries[MIN(passed + 8, sorter->count - 1)].record);
        next->accept(next, sorter->entries[passed].record);
        release_entry(sorter, &sorter->entries[passed]);
    }
    sorter->count -= passed;
    sorter->sorted = sorter->count;
    if (passed)
        memmove(sorter->entries, sorter->entries + passed, sorter->count * sizeof(struct entry));
}

static bool tick(struct stage *stage, uint64_t now)
{
    if (now)
        pass_through(CONTAINER_OF(stage, struct sorter, relay.stage), now - 1);
    return relay_tick(stage, now);
}

static int finish(struct stage *stage, struct error *error)
{
    pass_through(CONTAINER_OF(stage, struct sorter, relay.stage), UINT64_MAX);
    return relay_finish(stage, error);
}

static void free_sorter(struct stage *stage)
{
    struct sorter *sorter = CONTAINER_OF(stage, struct sorter, relay.stage);

    for (size_t i = 0; i < sorter->count; i++)
        release_entry(sorter, &sorter->entries[i]);
    for (struct block *block = sorter->spares, *next; block; block = next) {
        next = block->next_spare;
        free(block);
    }
    free(sorter->current);
    free(sorter->entries);
    free(sorter->scratch);
    relay_free(stage);
}

struct stage *sorter_new(struct stage *next)
{
    struct sorter *sorter = xcalloc(1, sizeof(*sorter));

    sorter->relay = (struct relay){{accept_record, tick, finish, free_sorter}, next};
    start_block(sorter, 0);
    return &sorter->relay.stage;
}
