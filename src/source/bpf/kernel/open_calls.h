/* Sends the enter of a call that is held or counted, if it stays blocked or never returns. */
#pragma once

#include "records.h"
#include "scope.h"

#define OPEN_CALL_SENT 1 /* in `open_since` */

/* Whether the call was sent for being blocked. If it was not, it no longer can be. */
INLINE bool close_held_call(struct task_state *state)
{
    return __sync_lock_test_and_set(&state->open_since, 0) == OPEN_CALL_SENT;
}

INLINE void build_counted_enter(struct record_enter *enter, const struct task_state *state,
                                const struct task_struct *task)
{
    fill_header(&enter->header, RECORD_ENTER, state, task, state->entry_cpu);
    enter->header.size = sizeof(*enter);
    enter->header.uid = settings.wants.context ? state->entry_uid : UID_UNKNOWN;
    enter->header.cgroup = state->entry_cgroup;
    enter->number = state->number;
    enter->abi = abi_of(state->rule_abi);
    __builtin_memcpy(enter->args, state->registers, sizeof(enter->args));
}

/* The task may be returning on another CPU: whoever changes `open_since` first has the call. */
INLINE void send_open_call(struct task_state *state, struct task_struct *task, uint64_t least_age)
{
    uint64_t since = *(volatile uint64_t *)&state->open_since;
    const void *held = settings.counts ? NULL : bpf_task_storage_get(&held_enters, task, NULL, 0);

    if (state->phase < CALL_HELD || since <= OPEN_CALL_SENT || record_time() - since < least_age)
        return;

    void *ring = ring_of(bpf_get_smp_processor_id());
    struct record_enter *enter = settings.counts ? bpf_ringbuf_reserve(ring, sizeof(*enter), 0)
                                                 : bpf_ringbuf_reserve(ring, HELD_SIZE, 0);

    if (!enter) {
        /* A call that is only blocked has another chance at the next scan. */
        if (!status.running || task == bpf_get_current_task_btf())
            count_loss();
        return;
    }
    if (settings.counts)
        build_counted_enter(enter, state, task);
    else
        bpf_probe_read_kernel(enter, HELD_SIZE, held);
    enter->header.time = since;
    enter->header.flags = ENTER_FOUND;
    if (__sync_val_compare_and_swap(&state->open_since, since, OPEN_CALL_SENT) == since)
        bpf_ringbuf_submit(enter, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_discard(enter, BPF_RB_NO_WAKEUP);
}

/* weft runs this over all tasks: now and then for --duration, and once after the end. */
SEC(ITERATOR_SECTION)
int find_open_calls(uint64_t *context)
{
    struct task_struct *task = (struct task_struct *)context[1];
    struct task_state *state = task ? bpf_task_storage_get(&states, task, NULL, 0) : NULL;
    uint64_t least_age = settings.min_duration;

    if (status.running && least_age < BLOCKED_SCAN_PERIOD)
        least_age = BLOCKED_SCAN_PERIOD;
    if (state && state->verdict == VERDICT_TRACED)
        send_open_call(state, task, least_age);
    return 0;
}
