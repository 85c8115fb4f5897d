/* --why=deep: logs the errors that kernel functions return. origin/chain.h reads the log. */
#pragma once

#include "../origin/returns.h"
#include "notes.h"

struct task_struct___hooked {
    void *stack;
    struct {
        void *first;
    } __attribute__((preserve_access_index)) rethooks;
} __attribute__((preserve_access_index));

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct return_log);
} return_logs SEC(".maps");

uint64_t unlogged_returns = 0;

/* The upper half of an int's register may hold anything. */
INLINE uint16_t error_in(uint64_t result, uint64_t cookie)
{
    if (!(cookie & RETURNS_WORD) || (cookie & RETURNS_INT && result <= UINT32_MAX))
        result = (uint64_t)(int32_t)result;
    return -result <= LARGEST_ERRNO ? (uint16_t)-result : 0;
}

INLINE struct error_return *last_return(struct return_log *log)
{
    return &log->returns[(log->end - 1) % LOGGED_RETURNS];
}

/* Takes out the last error if it ended inside a function that now returns something else. */
VERIFIED_ONCE int drop_handled(struct return_log *log, uint32_t height, uint32_t error)
{
    if (!log || log->end == log->first || last_return(log)->height >= height ||
        last_return(log)->error == error)
        return false;
    log->end--;
    return true;
}

INLINE void log_return(struct return_log *log, struct error_return *now, uint64_t hook)
{
    for (int i = 0; i < LOGGED_RETURNS && drop_handled(log, now->height, now->error); i++)
        continue;

    struct error_return *last = last_return(log);

    if (log->end != log->first && last->height == now->height) {
        /* The kernel runs the hooks of a tail call in one go, and unlinks them afterwards. */
        now->is_tail_caller = hook && hook == log->last_hook && !last->was_followed &&
                              last->return_address == now->return_address &&
                              last->cookie != now->cookie;
        if ((now->cookie & RETURNS_UNKNOWN) != RETURNS_UNKNOWN)
            last->was_followed = true;
    }
    log->is_closed = now->cookie & RETURNS_FROM_SYSCALL;
    if (!now->error)
        return;
    log->last_hook = hook;
    log->first += log->end++ - log->first == LOGGED_RETURNS;
    *last_return(log) = *now;
}

INLINE int see_return(struct pt_regs *regs)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct task_struct___hooked *hooked = (const void *)task;
    const struct task_state *state = state_in_call(task);

    if (!state)
        return 0;

    uint64_t stack = (uint64_t)BPF_CORE_READ(hooked, stack), sp = regs->sp;

    /* Interrupts, hard and soft, have stacks of their own. */
    if (sp < stack || sp > (uint64_t)bpf_task_pt_regs(task))
        return 0;

    struct return_log *log =
        bpf_task_storage_get(&return_logs, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    uint64_t cookie = bpf_get_attach_cookie(regs);
    struct error_return now = {.cookie = cookie,
                               .return_address = user_ip(regs),
                               .height = (uint32_t)(sp - stack),
                               .error = error_in(result_register(regs), cookie)};

    if (!log) {
        __sync_fetch_and_add(&unlogged_returns, now.error != 0);
        return 0;
    }
    if (log->entry_time != state->entry_time) {
        log->entry_time = state->entry_time;
        log->first = log->end = 0;
        log->is_closed = false;
    }
    if (!log->is_closed)
        log_return(log, &now,
                   now.error && bpf_core_field_exists(hooked->rethooks)
                       ? (uint64_t)BPF_CORE_READ(hooked, rethooks.first)
                       : 0);
    return 0;
}

SEC("?kretprobe.multi")
int on_any_return(struct pt_regs *regs)
{
    return see_return(regs);
}

SEC("?kretprobe")
int on_listed_return(struct pt_regs *regs)
{
    return see_return(regs);
}

/* The note is empty if nothing was logged. */
VERIFIED_ONCE int add_return_log(uint32_t slot, struct task_state *state)
{
    struct scratch *scratch =
        settings.finds_origins && status.sends_returns ? scratch_at(slot) : NULL;
    uint64_t *data = scratch && state ? begin_note(scratch, NOTE_RETURN_LOG, 0) : NULL;

    if (!data)
        return 0;

    struct return_log *log = bpf_task_storage_get(&return_logs, bpf_get_current_task_btf(), 0, 0);
    bool is_logged = log && log->entry_time == state->entry_time &&
                     bpf_probe_read_kernel(data, sizeof(*log), log) == 0;

    end_note(scratch, data, is_logged ? sizeof(*log) : 0);
    return 0;
}
