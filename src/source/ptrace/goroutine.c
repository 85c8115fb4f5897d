#include "source/ptrace/goroutine.h"

#include "base/clock.h"
#include "debuginfo/goroutine.h"
#include "record/chunks.h"

GO_INLINE uint64_t go_read_word(void *reader, uint64_t address)
{
    uint64_t word;

    return task_memory_read_number(reader, address, sizeof(word), &word) ? word : 0;
}

static void search_machine(struct go_thread *thread, struct task_memory *memory, uint64_t end)
{
    uint64_t words[GO_SEARCHED_WORDS] = {0};

    task_memory_read(memory, end - sizeof(words), words, sizeof(words));
    for (size_t i = ARRAY_SIZE(words); i-- > 0;)
        if (go_try_word(memory, thread, words[i]))
            return;
}

void goroutine_add_stack(struct text *record, struct task_memory *memory,
                         const struct task_registers *registers, struct go_thread *thread,
                         struct text *scratch)
{
    struct go_thread unknown = {0};

    if (registers->dwarf.abi != ABI_X86_64 || !registers->thread_pointer)
        return;
    thread = thread ?: &unknown;
    if (go_needs_search(memory, thread) &&
        search_is_due(&thread->next_search, clock_now(), GO_SEARCH_BURST))
        search_machine(thread, memory, registers->thread_pointer);
    if (!go_find_left_stack(memory, thread, registers->stack_pointer))
        return;
    scratch->length = 0;

    size_t size = MIN(thread->size, GO_STACK_COPY);
    char *copy = text_reserve(scratch, size);
    struct chunk chunk = {.kind = CHUNK_GOROUTINE_STACK,
                          .length = (uint32_t)task_memory_read(memory, thread->start, copy, size),
                          .address = thread->start};

    if (record->length + sizeof(chunk) + chunk.length <= RECORD_MAX_SIZE)
        record_add_chunk(record, chunk, copy);
}
