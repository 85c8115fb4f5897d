/* Copies the current thread's Python frames: see debuginfo/python_walk.h. */
#pragma once

#include "debuginfo/search_pace.h"
#include "maps.h"

#define PYTHON_FUNCTION VERIFIED_ONCE
#define PYTHON_PIN PIN
#include "debuginfo/python_walk.h"

#define PYTHON_SEARCH_BURST 16 /* a search costs as much as several stacks */

/* The search covers the registers, the top of the stack, and libc's data of the thread. */
enum {
    BLOCK_WORDS = 32,
    BLOCK_SIZE = BLOCK_WORDS * sizeof(uint64_t),
    STACK_BLOCKS = 4,
    THREAD_BLOCKS = 10,
    SEARCHED_BLOCKS = 1 + STACK_BLOCKS + THREAD_BLOCKS,
};

struct python_thread {
    struct python_walk walk;
    uint64_t next_search, stack_pointer;
    struct user_registers block; /* `values` is the block that is being searched */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct python_thread);
} python_threads SEC(".maps");

PYTHON_INLINE bool python_read(__attribute__((unused)) struct python_walk *walk, void *to,
                               uint32_t size, uint64_t address)
{
    return bpf_probe_read_user(to, size, (const void *)address) == 0;
}

/* Block 0 holds the registers. Returns 1 once the state is found. */
static long search_word(uint32_t index, struct python_thread **context)
{
    struct python_thread *thread = *context;
    uint64_t block = index / BLOCK_WORDS, place = index % BLOCK_WORDS;
    uint64_t address = block <= STACK_BLOCKS ? thread->stack_pointer + (block - 1) * BLOCK_SIZE
                                             : thread->walk.thread_pointer - THREAD_DATA_BELOW +
                                                   (block - 1 - STACK_BLOCKS) * BLOCK_SIZE;

    if (block && !place)
        bpf_probe_read_user(thread->block.values, BLOCK_SIZE, (const void *)address);

    uint64_t word = thread->block.values[place];

    return python_may_be_state(word, thread->stack_pointer) &&
                   python_try_state(&thread->walk, &tables.pythons, word)
               ? 1
               : 0;
}

INLINE bool search_python_state(struct python_thread *thread)
{
    const struct pt_regs *regs =
        (const struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
    struct python_thread *context = thread;

    if (!search_is_due(&thread->next_search, bpf_ktime_get_ns(), PYTHON_SEARCH_BURST))
        return false;
    thread->stack_pointer = regs->sp;
    read_registers(regs, false, &thread->block);
    bpf_loop(SEARCHED_BLOCKS * BLOCK_WORDS, search_word, &context, 0);
    return thread->walk.code_type && python_rewind(&thread->walk);
}

/* Whether the current thread has Python frames. Its walk is then at the innermost. */
VERIFIED_ONCE int find_python_frames(struct python_thread *thread)
{
    if (!thread)
        return false;

    struct python_walk *walk = &thread->walk;

    walk->thread_pointer = thread_pointer(bpf_get_current_task_btf());
    if (!walk->thread_pointer)
        return false;
    if (walk->state && !walk->code_type)
        python_try_state(walk, &tables.pythons, walk->state);
    return (walk->code_type && python_rewind(walk)) || search_python_state(thread);
}

/* NULL if the current thread has no Python frames. */
INLINE struct python_walk *begin_python_walk(void)
{
    struct python_thread *thread = bpf_task_storage_get(&python_threads, bpf_get_current_task_btf(),
                                                        NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    return thread && find_python_frames(thread) ? &thread->walk : NULL;
}

struct python_chunk {
    struct chunk header;
    struct python_stack stack;
};

struct python_copy {
    struct python_walk *walk;
    struct python_stack *stack;
};

static long take_python_step(__attribute__((unused)) uint32_t index, struct python_copy *copy)
{
    return python_step(copy->walk, copy->stack) ? 0 : 1;
}

/* Returns the bytes that the chunk takes, or 0 if there is none. */
INLINE uint32_t fill_python_chunk(struct python_walk *walk, struct python_chunk *chunk,
                                  uint32_t depth)
{
    struct python_copy copy = {walk, &chunk->stack};

    walk->wanted = depth;
    bpf_loop(python_step_limit(depth), take_python_step, &copy, 0);

    uint32_t length = python_finish(walk, &chunk->stack);

    chunk->header =
        (struct chunk){.kind = CHUNK_PYTHON_STACK, .status = walk->is_cut, .length = length};
    return length ? (uint32_t)sizeof(chunk->header) + length : 0;
}
