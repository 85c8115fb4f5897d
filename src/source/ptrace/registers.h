/* What differs between processors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "record/frames.h"
#include "record/record.h"

/* From an AUDIT_ARCH_ value, and back; 0 for an ABI that this processor does not run. */
enum abi abi_of_audit_arch(uint32_t arch);
uint32_t audit_arch_of_abi(enum abi abi);

struct task_registers {
    struct user_registers dwarf;
    uint64_t stack_pointer, frame_pointer;
    size_t word_size;
    uint64_t thread_pointer; /* or 0 if unknown */
};

bool task_registers_read(uint32_t tid, struct task_registers *registers);

/* The few that /proc/TID/syscall gives. `args` is NULL for a task that is in no call. */
struct task_registers task_registers_from_proc(enum abi abi, const uint64_t *args,
                                               uint64_t stack_pointer, uint64_t ip);

/* At a call's entry: runs that of this number instead, or none for -1. */
bool task_replace_call(uint32_t tid, int32_t number);
void task_set_result(uint32_t tid, int64_t result);

/* A few calls fail with EINTR at any stop. This restarts one, unless a handler runs first. */
void task_undo_interruption(uint32_t tid);
