/* Copies the Python frames of a thread that is not running: see debuginfo/python_walk.h. */
#pragma once

#include "source/ptrace/memory.h"
#include "source/ptrace/registers.h"

/*
 * Whether a process with this in its mappings is worth a search. An interpreter that is part of
 * another program still maps modules that have the word in their names.
 */
static inline bool mentions_python(const char *text, size_t length)
{
    return memmem(text, length, "python", strlen("python"));
}

/* Adds a CHUNK_PYTHON_STACK of up to `depth` frames, if the thread of `memory` has any. */
void python_add_stack(struct text *record, struct task_memory *memory,
                      const struct task_registers *registers, uint32_t depth, struct text *scratch);
