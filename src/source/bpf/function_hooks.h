/*
 * Hooks on the kernel's functions for just the selected syscalls, which cost other calls nothing.
 *
 * They are trampolines (fentry and fexit) where the kernel does not preempt, since it skips a
 * trampoline's program on a CPU where that was preempted. Elsewhere they are fprobes, which run
 * with preemption off; but only from 6.14, before which a blocked call can lose its return.
 *
 * Two kinds of call pass no such hook. One that seccomp denies is seen as seccomp's own function
 * returns. An early call, which was under way at the start, returns through on_exit, and that
 * stays on its tracepoint for as long as there is one.
 */
#pragma once

#include "source/bpf/hooks.h"
#include "source/bpf/shared.h"
#include "source/source.h"

enum {
    MAX_FUNCTIONS = 128,
    FUNCTION_NAMES = 3 + MAX_FUNCTIONS,
};

struct function_hooks {
    enum hook_choice choice;
    struct error *refusal;     /* gets the cause if the trace cannot have these hooks */
    struct kernel_name *names; /* has room for FUNCTION_NAMES */
    size_t name_count;
    uint8_t uses[FUNCTION_NAMES];
};

struct function_programs {
    const struct bpf_program *on_function, *on_return, *on_seccomp;
};

/* Adds the names to look for in the kernel's BTF. The fields before `name_count` must be set. */
void function_hooks_name(struct function_hooks *functions, const struct selection *selection,
                         const struct program_settings *settings);

/* Sets `hook_kind` and what follows from it, once the names have their ids. */
void function_hooks_choose(struct function_hooks *functions, struct program_settings *settings);

/* Adds the copies of the programs. Call it between libbpf's load and hooks_load(). */
void function_hooks_add(const struct function_hooks *functions, enum hook_kind kind,
                        const struct function_programs *programs, struct hooks *hooks);

/* Returns 0 or a negative errno. */
int function_hooks_attach(const struct function_hooks *functions,
                          const struct function_programs *programs, struct hooks *hooks);

/* Leaves the detaching to a kernel thread, if it can: each link waits for several grace periods. */
void function_hooks_hand_over(struct hooks *hooks);
