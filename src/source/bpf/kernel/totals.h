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

/* The caller has the scratch, and with it this table. A hash map's lookup costs five calls. */
INLINE struct totals_value *find_near(uint32_t slot, uint32_t side, const struct totals_key *key,
                                      uint64_t duration)
{
    uint32_t hash = key->tid * 101 + (uint32_t)key->number * 43 + key->error * 19U + key->bucket;
    uint32_t index = (scratch_index(slot) * 2 + side) * NEAR_TOTALS + hash % NEAR_TOTALS;
    struct near_total *near = bpf_map_lookup_elem(&near_totals, &index);

    if (!near)
        return NULL;
    if (!near->key.bits) {
        near->key = *key;
        near->value.shortest = duration;
    }
    return (near->key.tid ^ key->tid) | (uint32_t)(near->key.number ^ key->number) |
                   (near->key.error ^ key->error) | (near->key.bucket ^ key->bucket) |
                   (near->key.abi ^ key->abi)
               ? NULL
               : &near->value;
}

/* NULL if the maps are full. A thread has its own keys, so it needs no atomics. */
INLINE struct totals_value *add_to_totals(uint32_t slot, const struct task_state *state,
                                          uint64_t duration, uint32_t error)
{
    uint32_t side = status.totals_side;
    uint32_t bucket = latency_bucket(duration);
    struct totals_key key = {8 * (sizeof(key) - sizeof(key.bits)),
                             state->tid,
                             state->number,
                             (uint16_t)error,
                             (uint16_t)bucket,
                             abi_of(state->rule_abi)};
    struct totals_value *value = find_near(slot, side, &key, duration);
    uint64_t distance = (duration - latency_bucket_start(bucket)) >> totals_shift(bucket);

    if (!value)
        value = find_or_add(side ? (void *)&totals_1 : (void *)&totals_0, &key, duration);
    if (!value)
        value = find_or_add(side ? (void *)&overflow_1 : (void *)&overflow_0, &key, duration);
    if (!value)
        return NULL;
    value->count++;
    value->total += duration;
    value->squares += distance * distance;
    if (duration < value->shortest)
        value->shortest = duration;
    if (duration > value->longest)
        value->longest = duration;
    return value;
}

/* Returns false if the maps are full. */
VERIFIED_ONCE int count_call(uint32_t slot, struct task_state *state, uint64_t duration,
                             uint32_t error)
{
    struct totals_value *value = state ? add_to_totals(slot, state, duration, error) : NULL;

    if (!value)
        return false;
    fill_header(&value->header, RECORD_TOTALS, state, bpf_get_current_task_btf(),
                slot / SCRATCH_SLOTS);
    return true;
}
