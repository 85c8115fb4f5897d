/* What other folders ask about languages' runtimes. The resolver puts in their frames by itself. */
#pragma once

#include "base/name_list.h"
#include "debuginfo/elf_file.h"

struct runtime_function {
    const char *name;
    uint64_t address, size;
};

/* Passes on each function that a runtime's own tables in the file have. */
void runtime_list_functions(const struct elf_file *file,
                            void (*take)(void *context, const struct runtime_function *function),
                            void *context);

/*
 * Adds a "VARIABLE=FLAGS" for each JIT compiler: with it, a process lists its code in
 * /tmp/perf-PID.map. The flags that weft's own environment has come last, so they win.
 */
void runtime_list_jit_variables(struct name_list *variables);

/* The processes that may write such a map. Zeroed is empty. */
struct jit_maps {
    uint32_t *pids;
    size_t count;
};

/* Removes the maps of those that have ended, and empties the list. */
void jit_maps_remove(struct jit_maps *maps);
