/* Counts calls instead of reporting them. */
#pragma once

#include "machine.h"
#include "record/latency.h"
#include "records.h"

/* Returns false if the map is full. A thread has its own keys, so it needs no atomics. */
VERIFIED_ONCE int count_call(struct task_state *state, uint64_t duration, uint32_t error)
{
    if (!state)
        return false;

    void *totals = status.totals_side ? (void *)&totals_1 : (void *)&totals_0;
    uint32_t bucket = latency_bucket(duration);
    struct totals_key key = {state->tid, state->number, (uint16_t)error, (uint16_t)bucket,
                             abi_of(state->rule_abi)};
    struct totals_value *value = bpf_map_lookup_elem(totals, &key);
    uint64_t distance = (duration - latency_bucket_start(bucket)) >> totals_shift(bucket);

    if (!value) {
        struct totals_value first = {.shortest = duration};

        bpf_map_update_elem(totals, &key, &first, BPF_NOEXIST);
        value = bpf_map_lookup_elem(totals, &key);
        if (!value)
            return false;
    }
    fill_header(&value->header, RECORD_TOTALS, state, bpf_get_current_task_btf(),
                bpf_get_smp_processor_id());
    value->count++;
    value->total += duration;
    value->squares += distance * distance;
    if (duration < value->shortest)
        value->shortest = duration;
    if (duration > value->longest)
        value->longest = duration;
    return true;
}
