/* The kernel's half of --lossless: see ../brake.h. */
#pragma once

#include "signals.h"

#define SIGCONT 18
#define REQUEST_PERIOD UINT64_C(1000000)
#define LONGEST_SPIN UINT64_C(8000000) /* nanoseconds, as the ring gets full */

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 16);
} brake_requests SEC(".maps");

/* Returns whether the current thread is now on its way to a stop that only the brake sees. */
VERIFIED_ONCE int stop_if_seized(void)
{
    const struct task_struct *task = bpf_get_current_task_btf();

    if (!task->ptrace ||
        visible_id((uint64_t)BPF_CORE_READ(task, parent, group_leader, thread_pid)) !=
            *(volatile uint32_t *)&status.brake_pid)
        return false;

    uint64_t pending = task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0];

    /* A SIGSTOP would discard it. */
    if (pending >> (SIGCONT - 1) & 1)
        return false;

    bool is_sent = !(__sync_fetch_and_add(&status.brake_gate, 1) & GATE_CLOSED) &&
                   bpf_send_signal_thread(SIGSTOP) == 0;

    __sync_fetch_and_add(&status.brake_gate, UINT64_MAX);
    return is_sent;
}

static long await_seizing(__attribute__((unused)) uint32_t index, uint64_t *deadline)
{
    return stop_if_seized() || bpf_ktime_get_ns() > *deadline ? 1 : 0;
}

VERIFIED_ONCE int brake_task(void)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (!status.brake_pid || (!task->ptrace && !status.is_behind))
        return 0;

    struct task_state *state = bpf_task_storage_get(&states, task, NULL, 0);

    if (!state || state->verdict != VERDICT_TRACED || stop_if_seized() || !status.is_behind)
        return 0;

    uint64_t now = bpf_ktime_get_ns();
    uint64_t filled = bpf_ringbuf_query(ring_of(bpf_get_smp_processor_id()), BPF_RB_AVAIL_DATA);
    struct brake_request request = {state->pid, state->tid};

    if (!task->ptrace && now - state->brake_requested > REQUEST_PERIOD) {
        state->brake_requested = now;
        bpf_ringbuf_output(&brake_requests, &request, sizeof(request), BPF_RB_FORCE_WAKEUP);
    }
    if (filled > settings.brake_level) {
        uint64_t deadline =
            now + (filled - settings.brake_level) * LONGEST_SPIN / settings.brake_level;

        bpf_loop(LONGEST_WAIT, await_seizing, &deadline, 0);
    }
    return 0;
}

/* At the return of any call, selected or not: forks and signal handlers make records too. */
INLINE void brake_if_behind(void)
{
    if (settings.brake_level && (status.is_behind | status.seized_threads))
        brake_task();
}
