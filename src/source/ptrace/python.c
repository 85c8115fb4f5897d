#include "source/ptrace/python.h"

#include "proc/namespaces.h"
#include "record/chunks.h"

#define PYTHON_FUNCTION static
#define PYTHON_PIN(variable)
#include "debuginfo/python_walk.h"

enum {
    SEARCHED_STACK = 128 << 10,
};

struct python_reader {
    struct python_walk walk;
    struct task_memory *memory;
};

PYTHON_INLINE bool python_read(struct python_walk *walk, void *to, uint32_t size, uint64_t address)
{
    struct task_memory *memory = CONTAINER_OF(walk, struct python_reader, walk)->memory;

    return task_memory_read(memory, address, to, size) == size;
}

static bool search_words(struct python_walk *walk, const uint64_t *words, size_t count,
                         uint64_t stack_pointer)
{
    for (size_t i = 0; i < count; i++)
        if (python_may_be_state(words[i], stack_pointer) &&
            python_try_state(walk, &python_layouts, words[i]))
            return true;
    return false;
}

/* The interpreter's loop holds the state, so it is in a register or somewhere on the stack. */
static bool search_state(struct python_reader *reader, const struct task_registers *registers)
{
    uint64_t start = registers->stack_pointer / 8 * 8, words[MEMORY_BLOCK / 8];
    size_t size = 1;

    if (search_words(&reader->walk, registers->dwarf.values, ARRAY_SIZE(registers->dwarf.values),
                     start))
        return true;
    for (uint64_t at = start; size && at - start < SEARCHED_STACK; at += size) {
        size = task_memory_read(reader->memory, at, words, MEMORY_BLOCK - at % MEMORY_BLOCK);
        if (search_words(&reader->walk, words, size / 8, start))
            return true;
    }
    return false;
}

void python_add_stack(struct text *record, struct task_memory *memory,
                      const struct task_registers *registers, uint32_t depth, struct text *scratch)
{
    struct python_reader reader = {{registers->thread_pointer, .tid = memory->tid}, memory};
    struct nested_id ids[MAX_NESTED_IDS];
    int nesting = registers->thread_pointer ? 0 : proc_read_nested_ids(memory->tid, ids);

    if (nesting > 0)
        reader.walk.tid = ids[nesting - 1].tid;
    if (!search_state(&reader, registers) || !python_rewind(&reader.walk))
        return;
    scratch->length = 0;

    struct python_stack *stack = (void *)text_reserve(scratch, sizeof(*stack));
    uint32_t steps = python_step_limit(depth);

    for (reader.walk.wanted = depth; steps && python_step(&reader.walk, stack);)
        steps--;

    struct chunk chunk = {.kind = CHUNK_PYTHON_STACK,
                          .status = reader.walk.is_cut ? CHUNK_CUT : CHUNK_COMPLETE,
                          .length = python_finish(&reader.walk, stack)};

    if (chunk.length && record->length + sizeof(chunk) + chunk.length <= RECORD_MAX_SIZE)
        record_add_chunk(record, chunk, stack);
}
