/* All that the programs share. User space sizes the maps before loading. */
#pragma once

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

INLINE struct scratch *scratch_at(uint32_t slot)
{
    return bpf_map_lookup_elem(&scratches, &slot);
}

/*
 * NULL while a preempted task has it. A kernel that was booted not to preempt is spared the atomic
 * operation, and still checked, in case it ignores that argument.
 */
INLINE struct scratch *take_scratch(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch || !settings.runs_overlap)
        return scratch;
    if (settings.is_preemptible ? __sync_lock_test_and_set(&scratch->is_taken, 1)
                                : scratch->is_taken)
        return NULL;
    scratch->is_taken = 1;
    __asm__ volatile("" ::: "memory");
    return scratch;
}

INLINE void release_scratch(struct scratch *scratch)
{
    __asm__ volatile("" ::: "memory");
    if (settings.runs_overlap)
        scratch->is_taken = 0;
}

/* CLOCK_MONOTONIC, as it is in weft's time namespace. */
INLINE uint64_t record_time(void)
{
    return bpf_ktime_get_ns() + (uint64_t)settings.clock_offset;
}
