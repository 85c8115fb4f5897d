/* The programs on the kernel's functions for single syscalls: see function_hooks.h. */
#pragma once

#include "exit.h"

#define ENOSYS 38
#define FPROBE_RESULT 10 /* the word of x86's struct pt_regs that is `ax` */

INLINE const struct pt_regs *current_registers(void)
{
    return (const struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

INLINE uint64_t function_result(uint64_t *context)
{
    __u64 result = 0;

    if (settings.hook_kind == ON_FPROBES)
        return ((volatile uint64_t *)context)[FPROBE_RESULT];
    bpf_get_func_ret(context, &result);
    return result;
}

/* Several syscalls may share a function, so the number comes from the registers. */
SEC(FUNCTION_SECTION)
int on_function(uint64_t *context)
{
    enter_call(context, number_at_exit(current_registers()));
    return 0;
}

SEC(FUNCTION_SECTION)
int on_return(uint64_t *context)
{
    leave_call(context, number_at_exit(current_registers()), function_result(context),
               FROM_FUNCTION);
    return 0;
}

/* A call that seccomp denies never reaches its function. */
SEC(FUNCTION_SECTION)
int on_seccomp(uint64_t *context)
{
    uint64_t verdict = function_result(context);

    if (settings.seccomp_returns_bool ? (uint8_t)verdict : (int32_t)verdict == 0)
        return 0;

    const struct pt_regs *regs = current_registers();

    leave_call(context, number_at_exit(regs), result_register(regs), FROM_SECCOMP);
    return 0;
}

/* Before the start this marks the tasks that are inside a selected call. It counts the marked. */
SEC(ITERATOR_SECTION)
int find_early_calls(uint64_t *context)
{
    struct task_struct *task = (struct task_struct *)context[1];

    if (!task)
        return 0;

    const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);

    /* The result register holds -ENOSYS from a call's entry until its function has returned. */
    if (!(rule_of(is_compat_call(task), number_at_exit(regs))->flags & RULE_SELECTED) ||
        (!status.running && (int64_t)result_register(regs) != -ENOSYS))
        return 0;

    struct task_state *state = bpf_task_storage_get(
        &states, task, NULL, status.running ? 0 : BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (!state)
        return 0;
    if (!status.running) {
        if (state->verdict == VERDICT_UNKNOWN)
            judge_task(state, address_of(task));
        state->is_in_early_call = state->verdict == VERDICT_TRACED;
    }
    status.early_calls += state->is_in_early_call;
    return 0;
}
