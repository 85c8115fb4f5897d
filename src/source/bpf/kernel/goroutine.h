/* Copies the stack of a goroutine that the current thread has left: see debuginfo/goroutine.h. */
#pragma once

#include "debuginfo/goroutine.h"
#include "machine.h"
#include "maps.h"

struct go_search {
    struct go_thread thread;
    uint64_t words[GO_SEARCHED_WORDS];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct go_search);
} go_threads SEC(".maps");

struct goroutine_chunk {
    struct chunk header;
    char stack[GO_STACK_COPY];
};

GO_INLINE uint64_t go_read_word(__attribute__((unused)) void *reader, uint64_t address)
{
    uint64_t word = 0;

    bpf_probe_read_user(&word, sizeof(word), (const void *)address);
    return word;
}

/* From the thread pointer down. Returns 1 once the `m` is found. */
static long search_go_word(uint32_t index, struct go_search **context)
{
    struct go_search *search = *context;
    uint64_t place = GO_SEARCHED_WORDS - 1 - index;

    PIN(place);
    return place >= GO_SEARCHED_WORDS || go_try_word(NULL, &search->thread, search->words[place])
               ? 1
               : 0;
}

VERIFIED_ONCE int has_left_goroutine(struct go_search *search)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
    uint64_t end = thread_pointer(task);
    struct go_search *context = search;

    if (!search || !end)
        return false;
    if (go_needs_search(NULL, &search->thread) &&
        search_is_due(&search->thread.next_search, bpf_ktime_get_ns(), GO_SEARCH_BURST)) {
        bpf_probe_read_user(search->words, sizeof(search->words),
                            (const void *)(end - sizeof(search->words)));
        bpf_loop(GO_SEARCHED_WORDS, search_go_word, &context, 0);
    }
    return go_find_left_stack(NULL, &search->thread, regs->sp);
}

/* NULL unless the current thread has left a goroutine's stack. */
INLINE const struct go_thread *find_left_goroutine(void)
{
    if (ABI_OF_KERNEL != ABI_X86_64)
        return NULL;

    struct go_search *search = bpf_task_storage_get(&go_threads, bpf_get_current_task_btf(), NULL,
                                                    BPF_LOCAL_STORAGE_GET_F_CREATE);

    return search && has_left_goroutine(search) ? &search->thread : NULL;
}

/* Returns the bytes that the chunk takes, or 0 if there is none. */
INLINE uint32_t fill_goroutine_chunk(const struct go_thread *thread, struct goroutine_chunk *chunk)
{
    uint64_t length = thread->size / 8 * 8;

    PIN(length);
    if (length > GO_STACK_COPY)
        length = GO_STACK_COPY;
    chunk->header = (struct chunk){
        .kind = CHUNK_GOROUTINE_STACK, .length = (uint32_t)length, .address = thread->start};
    return bpf_probe_read_user(chunk->stack, (uint32_t)length, (const void *)thread->start) == 0
               ? (uint32_t)(sizeof(chunk->header) + length)
               : 0;
}
