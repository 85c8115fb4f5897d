/* Counts calls instead of reporting them. */
#pragma once

#include "machine.h"
#include "record/latency.h"
#include "records.h"

INLINE struct totals_value *find_or_add(void *map, const struct totals_key *key, uint64_t duration)
{
    struct totals_value *value = bpf_map_lookup_elem(map, key);

    if (value)
        return value;
    if (bpf_map_update_elem(map, key, &(struct totals_value){.shortest = duration}, BPF_NOEXIST) <
        0)
        return NULL;
    return bpf_map_lookup_elem(map, key);
}

/* Returns false if the maps are full. A thread has its own keys, so it needs no atomics. */
VERIFIED_ONCE int count_call(struct task_state *state, uint64_t duration, uint32_t error)
{
    if (!state)
        return false;

    uint32_t side = status.totals_side;
    uint32_t bucket = latency_bucket(duration);
    struct totals_key key = {8 * (sizeof(key) - sizeof(key.bits)),
                             state->tid,
                             state->number,
                             (uint16_t)error,
                             (uint16_t)bucket,
                             abi_of(state->rule_abi)};
    struct totals_value *value =
        find_or_add(side ? (void *)&totals_1 : (void *)&totals_0, &key, duration);
    uint64_t distance = (duration - latency_bucket_start(bucket)) >> totals_shift(bucket);

    if (!value)
        value = find_or_add(side ? (void *)&overflow_1 : (void *)&overflow_0, &key, duration);
    if (!value)
        return false;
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
