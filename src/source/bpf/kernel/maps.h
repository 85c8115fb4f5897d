/* All that the programs share. User space sizes the maps before loading. */
#pragma once

#include "machine.h"
#include "source/bpf/shared.h"
#include "types.h"

const volatile struct program_settings settings = {0};
/* A perf event's program that returned 0 would hide the event from everybody else. */
#define PASS_ON settings.uses_events

struct program_tables tables = {0};
struct program_status status __attribute__((aligned(64))) = {0};

/* Ids and paths are given as this task would see them. */
struct {
    uint64_t namespace, root_dentry, root_mount;
    uint32_t namespace_level;
} tracer = {0};

/* A map of maps would cost a lookup for each record, and a grace period to fill. */
struct ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
};

#define DEFINE_RING(shard) struct ring ring_##shard SEC(".maps");
FOR_EACH_SHARD(DEFINE_RING)

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct task_state);
} states SEC(".maps");

struct held_enter {
    uint64_t record[HELD_SIZE / 8];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct held_enter);
} held_enters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, uint64_t);
    __type(value, uint8_t);
} ids SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, 4);
    __uint(value_size, 4);
} cgroup SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct plan_op);
} operations SEC(".maps");

/* Not a per-CPU map, whose values end at 32 KiB. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, 4);
    __uint(value_size, 8);
} scratches SEC(".maps");

/* By scratch, then by side. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct near_total);
} near_totals SEC(".maps");

/* For a key whose place there is taken. */
struct totals_map {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, struct totals_key);
    __type(value, struct totals_value);
} totals_0 SEC(".maps"), totals_1 SEC(".maps");

/* For when those are full. A trie is slower, but unlike a large hash table it is free while empty.
 */
struct totals_overflow {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 21);
    __type(key, struct totals_key);
    __type(value, struct totals_value);
} overflow_0 SEC(".maps"), overflow_1 SEC(".maps");

INLINE uint32_t scratch_index(uint32_t slot)
{
    return tables.scratch_of_slot[slot % (MAX_CPUS * SCRATCH_SLOTS)];
}

INLINE struct scratch *scratch_at(uint32_t slot)
{
    uint32_t index = scratch_index(slot);

    return bpf_map_lookup_elem(&scratches, &index);
}

#define LONGEST_WAIT (1 << 23) /* tries: all that bpf_loop() allows */

INLINE uint64_t holder_of(uint32_t slot)
{
    return slot / SCRATCH_SLOTS + 1;
}

struct claim {
    uint64_t *holder;
    uint64_t own, found;
};

/* A holder on this CPU has been preempted, so it is no use to wait for it. */
static long try_claim(__attribute__((unused)) uint32_t index, struct claim *claim)
{
    claim->found = *(volatile uint64_t *)claim->holder
                       ?: __sync_val_compare_and_swap(claim->holder, 0, claim->own);
    return !claim->found || claim->found == claim->own ? 1 : 0;
}

VERIFIED_ONCE int claim_scratch(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return false;

    struct claim claim = {&scratch->holder, holder_of(slot), 1};

    bpf_loop(LONGEST_WAIT, try_claim, &claim, 0);
    return !claim.found;
}

/*
 * NULL while a preempted task has it. A kernel that was booted not to preempt is spared the atomic
 * operation, and still checked, in case it ignores that argument.
 */
INLINE struct scratch *take_scratch(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return NULL;
    if ((settings.first_spare && scratch_index(slot) >= settings.first_spare) ||
        (settings.runs_overlap && settings.is_preemptible))
        return !__sync_val_compare_and_swap(&scratch->holder, 0, holder_of(slot)) ||
                       claim_scratch(slot)
                   ? scratch
                   : NULL;
    if (settings.runs_overlap) {
        if (scratch->holder)
            return NULL;
        scratch->holder = 1;
        __asm__ volatile("" ::: "memory");
    }
    return scratch;
}

INLINE void release_scratch(struct scratch *scratch)
{
    if (settings.runs_overlap || settings.first_spare)
        store_release(&scratch->holder, 0);
}

/* CLOCK_MONOTONIC, as it is in weft's time namespace. */
INLINE uint64_t record_time(void)
{
    return bpf_ktime_get_ns() + (uint64_t)settings.clock_offset;
}
