#include "model/sorter.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    BLOCK_SIZE = 256 * 1024,
    MAX_SPARES = 16,
};

/* Records are copied once, into blocks that are used again when all of theirs have left. */
struct record_block {
    struct record_block *next;
    size_t size, used;
    uint64_t latest; /* the time of its records */
    uint64_t data[];
};

struct sort_entry {
    uint64_t time;
    const struct record *record;
};

struct sorter {
    struct record_sink input;
    struct record_block *blocks; /* the one that is being filled comes first */
    struct record_block *spares;
    size_t spare_count;
    struct sort_entry *entries, *scratch;
    size_t first, end, capacity;
    size_t *breaks; /* the entries that are earlier than the one before them */
    size_t break_count;
};

static void retire_block(struct sorter *sorter, struct record_block *block)
{
    if (block->size != BLOCK_SIZE || sorter->spare_count == MAX_SPARES) {
        free(block);
        return;
    }
    block->next = sorter->spares;
    sorter->spares = block;
    sorter->spare_count++;
}

static NOINLINE void start_block(struct sorter *sorter, size_t size)
{
    struct record_block *block = sorter->spares;

    size = MAX(size, (size_t)BLOCK_SIZE);
    if (block && size == BLOCK_SIZE) {
        sorter->spares = block->next;
        sorter->spare_count--;
    } else {
        block = xmalloc(sizeof(*block) + size);
    }
    *block = (struct record_block){.next = sorter->blocks, .size = size};
    sorter->blocks = block;
}

static COLD void grow_entries(struct sorter *sorter)
{
    sorter->capacity = sorter->capacity * 2 + 1024;
    sorter->entries = xrealloc(sorter->entries, sorter->capacity, sizeof(struct sort_entry));
    sorter->scratch = xrealloc(sorter->scratch, sorter->capacity, sizeof(struct sort_entry));
    sorter->breaks = xrealloc(sorter->breaks, sorter->capacity, sizeof(size_t));
}

static void accept_record(struct record_sink *input, const struct record *record)
{
    struct sorter *sorter = CONTAINER_OF(input, struct sorter, input);

    if (UNLIKELY(sorter->blocks->size - sorter->blocks->used < record->size))
        start_block(sorter, record->size);
    if (UNLIKELY(sorter->end == sorter->capacity))
        grow_entries(sorter);

    struct record_block *block = sorter->blocks;
    size_t place = sorter->end++;
    struct record *copy = (void *)((char *)block->data + block->used);

    __builtin_prefetch((char *)copy + 1024, 1);
    __builtin_prefetch((char *)copy + 1024 + 64, 1);
    block->used += record->size;
    block->latest = MAX(block->latest, record->time);
    sorter->entries[place] = (struct sort_entry){record->time, copy};
    if (place > sorter->first && sorter->entries[place - 1].time > record->time)
        sorter->breaks[sorter->break_count++] = place;
    memcpy(copy, record, record->size);
}

/* Touches only where the two runs overlap, which is little for records that are nearly in order. */
static void merge(struct sort_entry *entries, size_t start, size_t middle, size_t end,
                  struct sort_entry *scratch)
{
    size_t place = middle;

    while (place > start && entries[place - 1].time > entries[middle].time)
        place--;

    size_t left_count = middle - place;

    memcpy(scratch, entries + place, left_count * sizeof(*entries));
    for (size_t left = 0, right = middle; left < left_count; place++) {
        if (right < end && entries[right].time < scratch[left].time)
            entries[place] = entries[right++];
        else
            entries[place] = scratch[left++];
    }
}

/* Merges the runs between `count` breaks, which lie inside `start` to `end`. */
static void sort(struct sorter *sorter, size_t start, size_t end, const size_t *breaks,
                 size_t count)
{
    size_t half = count / 2;

    if (!count)
        return;
    sort(sorter, start, breaks[half], breaks, half);
    sort(sorter, breaks[half], end, breaks + half + 1, count - half - 1);
    merge(sorter->entries, start, breaks[half], end, sorter->scratch);
}

static void forget_passed(struct sorter *sorter, uint64_t time)
{
    size_t left = sorter->end - sorter->first;

    for (struct record_block **link = &sorter->blocks->next, *block; (block = *link);) {
        if (block->latest >= time) {
            link = &block->next;
        } else {
            *link = block->next;
            retire_block(sorter, block);
        }
    }
    if (sorter->first > left) {
        memcpy(sorter->entries, sorter->entries + sorter->first, left * sizeof(struct sort_entry));
        sorter->first = 0;
        sorter->end = left;
    }
}

void sorter_release(struct sorter *sorter, uint64_t time, struct record_sink *out)
{
    const struct sort_entry *entries = sorter->entries;
    size_t place = sorter->first, end = sorter->end;

    sort(sorter, place, end, sorter->breaks, sorter->break_count);
    sorter->break_count = 0;
    for (; place < end && entries[place].time < time; place++) {
        const char *ahead = (const char *)entries[MIN(place + 12, end - 1)].record;

        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + 64);
        out->accept(out, entries[place].record);
    }
    sorter->first = place;
    forget_passed(sorter, time);
}

static void free_blocks(struct record_block *block)
{
    for (struct record_block *next; block; block = next) {
        next = block->next;
        free(block);
    }
}

void sorter_free(struct sorter *sorter)
{
    free_blocks(sorter->blocks);
    free_blocks(sorter->spares);
    free(sorter->entries);
    free(sorter->scratch);
    free(sorter->breaks);
    free(sorter);
}

struct sorter *sorter_new(void)
{
    struct sorter *sorter = xcalloc(1, sizeof(*sorter));

    sorter->input.accept = accept_record;
    start_block(sorter, 0);
    return sorter;
}

struct record_sink *sorter_input(struct sorter *sorter)
{
    return &sorter->input;
}
