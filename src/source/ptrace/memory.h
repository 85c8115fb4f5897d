/* Reads the memory of a stopped task. */
#pragma once

#include <stdbool.h>

#include "base/text.h"
#include "source/ptrace/pages.h"

enum {
    MEMORY_BLOCK = 4096, /* no page is smaller */
    MEMORY_CACHED_BLOCKS = 4,
};

/* Plans make many small reads near each other, so a few blocks are kept during one stop. */
struct task_memory {
    uint32_t tid;
    struct page_guard guard;
    bool must_peek; /* process_vm_readv() is missing or forbidden */
    size_t fetched; /* blocks, in this stop */
    uint64_t addresses[MEMORY_CACHED_BLOCKS];
    char blocks[MEMORY_CACHED_BLOCKS][MEMORY_BLOCK];
};

void task_memory_init(struct task_memory *memory);

/* Call at each stop. */
static inline void task_memory_select(struct task_memory *memory, uint32_t tid)
{
    memory->tid = tid;
    memory->fetched = 0;
}

/* Returns how many bytes could be read before the first that could not. */
size_t task_memory_read(struct task_memory *memory, uint64_t address, void *bytes, size_t size);

/* A little-endian number of up to 8 bytes. */
bool task_memory_read_number(struct task_memory *memory, uint64_t address, size_t size,
                             uint64_t *number);

/* Appends at most `limit` bytes, without the terminator. Returns an enum chunk_status. */
uint8_t task_memory_read_string(struct task_memory *memory, uint64_t address, size_t limit,
                                struct text *string);
