/*
 * Reads inputs from pages that the task has not touched yet, where a program may sleep to do so.
 * It is apart from on_enter because the kernel skips a program on a CPU where it is already asleep;
 * if this one is skipped, the input is still tried again at exit.
 */
#pragma once

#include "plans.h"

struct late_input {
    struct record header;
    struct chunk chunk;
    char data[PLAN_PATH_LIMIT + 8];
};

/* Returns 1 at the first page that cannot be had. */
static long touch_page(uint32_t index, uint64_t *address)
{
    return fault_in((const char *)*address + index * PAGE_SIZE) ? 0 : 1;
}

/* Sends the input's start. The retry at exit finds the rest of a long one present. */
INLINE void send_input(const struct task_state *state, const struct fault *fault)
{
    const char *address = (const char *)fault->address;
    uint64_t limit = fault->length, page = fault->address / PAGE_SIZE * PAGE_SIZE;
    uint32_t cpu = bpf_get_smp_processor_id();

    /* A string's limit says nothing of its length. */
    if (fault->kind == CHUNK_STRING && limit > PLAN_PATH_LIMIT)
        limit = PLAN_PATH_LIMIT;
    bpf_loop((uint32_t)((fault->address - page + limit) / PAGE_SIZE + 1), touch_page, &page, 0);
    PIN(limit);
    if (limit > PLAN_PATH_LIMIT)
        limit = PLAN_PATH_LIMIT;

    struct late_input *input =
        state->phase == CALL_SENT ? bpf_ringbuf_reserve(ring_of(cpu), sizeof(*input), 0) : NULL;

    if (!input)
        return;

    long copied = fault->kind == CHUNK_STRING
                      ? read_user_string(input->data, (uint32_t)limit + 2, address)
                      : bpf_probe_read_user(input->data, (uint32_t)limit, address) ?: (long)limit;
    uint64_t length = (uint64_t)copied < limit ? (uint64_t)copied : limit;

    PIN(length);
    if (copied < 0 || length > PLAN_PATH_LIMIT) {
        bpf_ringbuf_discard(input, BPF_RB_NO_WAKEUP);
        return;
    }
    *(uint64_t *)(input->data + length) = 0;
    fill_header(&input->header, RECORD_CALL_DATA, state, bpf_get_current_task_btf(), cpu);
    input->header.time = just_after_entry(state);
    input->header.size = (uint32_t)(offsetof(struct late_input, data) + (length + 7) / 8 * 8);
    input->chunk = (struct chunk){fault->kind,     PHASE_ENTRY,      (uint64_t)copied > limit,
                                  fault->argument, (uint32_t)length, fault->address};
    bpf_ringbuf_submit(input, BPF_RB_NO_WAKEUP);
}

static long send_next_input(uint32_t index, const struct task_state **state)
{
    uint64_t place = index;

    PIN(place);
    if (place < NOTED_FAULTS && (*state)->phase > CALL_DROPPED)
        send_input(*state, &(*state)->faults[place]);
    return 0;
}

SEC(HOOK_SECTION "sys_enter")
int touch_inputs(__attribute__((unused)) uint64_t *context)
{
    struct task_state *state =
        status.tasks_to_touch ? bpf_task_storage_get(&states, bpf_get_current_task_btf(), NULL, 0)
                              : NULL;

    if (!state || !state->awaits_touch)
        return 0;
    state->awaits_touch = false;
    __sync_fetch_and_add(&status.tasks_to_touch, UINT64_MAX);
    bpf_loop(state->fault_count, send_next_input, &state, 0);
    return 0;
}
