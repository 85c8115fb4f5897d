/* Copies the stack of a goroutine that a stopped thread has left: see debuginfo/goroutine.h. */
#pragma once

#include "debuginfo/go_thread.h"
#include "source/ptrace/memory.h"
#include "source/ptrace/registers.h"

/* Adds a CHUNK_GOROUTINE_STACK, if there is one. `thread` may be NULL. */
void goroutine_add_stack(struct text *record, struct task_memory *memory,
                         const struct task_registers *registers, struct go_thread *thread,
                         struct text *scratch);
