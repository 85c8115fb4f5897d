/*
 * Asks an arbitrary file for unwind rules, symbols, inlined functions and source lines. It is also
 * the memory of a Python process, whose thread's state is at the entry point.
 */
#include <limits.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "debuginfo/dso/dso.h"

#define PYTHON_FUNCTION static
#define PYTHON_PIN(variable)
#include "debuginfo/python_walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct file_walk {
    struct python_walk walk;
    const struct elf_file *file;
};

PYTHON_INLINE bool python_read(struct python_walk *walk, void *to, uint32_t size, uint64_t address)
{
    const struct elf_file *file = CONTAINER_OF(walk, struct file_walk, walk)->file;
    uint64_t offset = address - file->segments->p_vaddr + file->segments->p_offset;

    return elf_file_read(file, offset, to, size) == size;
}

/* With `damage`, as a recording could hold it. */
static void read_python_stack(const struct file_runtime *runtime, const struct elf_file *file,
                              const uint8_t *damage, size_t size)
{
    struct file_walk reader = {{.tid = 7}, file};
    struct interpreted_stack frames = {0};

    if (!file->segment_count ||
        !python_try_state(&reader.walk, &python_layouts, file->header.e_entry) ||
        !python_rewind(&reader.walk))
        return;

    AUTO_FREE struct python_stack *stack = xmalloc(sizeof(*stack));

    reader.walk.wanted = 64;
    for (uint32_t steps = python_step_limit(64); steps && python_step(&reader.walk, stack);)
        steps--;

    uint32_t length = python_finish(&reader.walk, stack);
    AUTO_FREE struct chunk *chunk = xcalloc(1, sizeof(*chunk) + length);

    chunk->length = length;
    memcpy(chunk + 1, stack, length);
    runtime->type->read_stack(runtime->tables, 0, chunk, &frames);
    for (size_t i = offsetof(struct python_stack, entries); i < MIN(length, size); i++)
        ((uint8_t *)(chunk + 1))[i] ^= damage[size - i];
    runtime->type->read_stack(runtime->tables, 0, chunk, &frames);
    interpreted_stack_free(&frames);
}

static void read_name(void *total, const struct runtime_function *function)
{
    *(size_t *)total += strlen(function->name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dso_settings settings = {.source_lines = true, .notices = INT_MAX};
    struct dso dso = {.settings = &settings};
    struct text frames = {0};
    struct error error;
    struct elf_file *file = elf_file_from_memory(xmemdup(data, size), size, "/nowhere/a", &error);

    unsetenv("DEBUGINFOD_URLS");
    if (!file)
        return 0;
    dso_load(&dso, file, NULL);
    for (uint64_t step = 0; step < 16; step++) {
        uint64_t address = file->header.e_entry + 5 * step;

        dso_rule(&dso, address);
        dso_can_return_after(&dso, address);
        dso_has_frame_pointer(&dso, address);
        dso_pack_frames(&dso, address, (struct frame){.dso_address = address}, 8, &frames);
    }
    if (dso_runtime(&dso) && dso.runtime.type->read_stack)
        read_python_stack(&dso.runtime, file, data, size);
    runtime_list_functions(file, read_name, &(size_t){0});
    dso_unload(&dso);
    text_free(&frames);
    return 0;
}
