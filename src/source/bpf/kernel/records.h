/* Building records, and sending them. */
#pragma once

#include "machine.h"
#include "maps.h"

INLINE void *ring_of(uint32_t cpu)
{
    if (settings.shards == 1)
        return &ring_0;
#define CHOOSE_RING(shard)                      \
    if ((cpu & (settings.shards - 1)) == shard) \
        return &ring_##shard;
    FOR_EACH_SHARD(CHOOSE_RING)
    return &ring_0;
}

enum urgency {
    MAY_DROP,  /* leaves the ring's last part free */
    MUST_SEND, /* ends what was already begun, so it may use that part */
};

/*
 * The reader comes by on a timer, and is woken only as the ring passes a level, or has just been
 * taken past it by a few bare exits. Without branches, which the verifier would each follow.
 */
INLINE uint64_t wake_flag(uint64_t filled, uint64_t size)
{
    uint64_t distance = settings.wake_level - filled;
    uint64_t passes_level = (distance - size - 9) & ~(distance + 4 * sizeof(struct record_exit));

    return (uint64_t)BPF_RB_NO_WAKEUP << (passes_level >> 63);
}

INLINE bool send_bytes(const void *record, uint64_t size, uint32_t cpu, enum urgency urgency)
{
    void *ring = ring_of(cpu);
    uint64_t filled = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    uint64_t is_full = (settings.enter_level - filled - size) >> 63;

    if (settings.cpu_ring_mask && status.ring_is_full != is_full)
        status.ring_is_full = is_full;
    if (settings.brake_level && filled + size > settings.brake_level)
        status.is_behind = true;
    if (urgency == MAY_DROP && is_full)
        return false;
    return bpf_ringbuf_output(ring, (void *)record, size, wake_flag(filled, size)) == 0;
}

/* The record that is being made. */
INLINE void *record_of(struct scratch *scratch)
{
    return scratch->cpu_ring + (scratch->published & settings.cpu_ring_mask);
}

VERIFIED_ONCE int send_to_ring(uint32_t slot, enum urgency urgency)
{
    struct scratch *scratch = scratch_at(slot);
    uint64_t size = scratch ? scratch->used : 0;

    PIN(size);
    if (!scratch || size > settings.record_limit + settings.chunk_limit)
        return false;
    ((struct record *)record_of(scratch))->size = (uint32_t)size;
    return send_bytes(record_of(scratch), size, slot / SCRATCH_SLOTS, urgency);
}

/* Only a ring can wake the reader. */
VERIFIED_ONCE int wake_reader(uint32_t slot)
{
    void *nothing = bpf_ringbuf_reserve(ring_of(slot / SCRATCH_SLOTS), sizeof(uint64_t), 0);

    if (nothing)
        bpf_ringbuf_discard(nothing, BPF_RB_FORCE_WAKEUP);
    return 0;
}

/* While the ring is full no call may begin, since its exit could find no room. */
INLINE bool send_scratch(struct scratch *scratch, uint32_t slot, enum urgency urgency)
{
    uint64_t consumed = *(volatile uint64_t *)&scratch->consumed;
    uint64_t next = cpu_ring_next(scratch->published, scratch->used, settings.cpu_ring_mask);
    uint64_t unread = scratch->published - consumed, level = settings.cpu_ring_room / 2;

    if (next - consumed > settings.cpu_ring_room || (urgency == MAY_DROP && status.ring_is_full))
        return send_to_ring(slot, urgency);
    ((struct record *)record_of(scratch))->size = scratch->used;
    store_release(&scratch->published, next);
    if (next - consumed >= level && unread < level)
        wake_reader(slot);
    return true;
}

/* The uid and cgroup are those of the current task. */
INLINE void fill_header(struct record *record, uint16_t type, const struct task_state *state,
                        const struct task_struct *task, uint32_t cpu)
{
    record->type = type;
    record->flags = 0;
    record->pid = state->pid;
    record->tid = state->tid;
    record->cpu = cpu;
    record->uid = settings.wants.context ? (uint32_t)bpf_get_current_uid_gid() : UID_UNKNOWN;
    record->cgroup = settings.wants.context ? bpf_get_current_cgroup_id() : 0;
    ((uint64_t *)record->comm)[0] = ((const uint64_t *)task->comm)[0];
    ((uint64_t *)record->comm)[1] = ((const uint64_t *)task->comm)[1] << 8 >> 8;
}

/* The time for an input that was read late, so that it is in place before the call is shown. */
INLINE uint64_t just_after_entry(const struct task_state *state)
{
    return state->entry_time + 1;
}

/* NULL once the record is full. Up to chunk_limit bytes may be written from its address on. */
INLINE struct chunk *begin_chunk(struct scratch *scratch, uint8_t kind, uint64_t address)
{
    uint64_t used = scratch->used;

    PIN(used);
    if (used > settings.record_limit - sizeof(struct chunk))
        return NULL;

    struct chunk *chunk = (struct chunk *)((char *)record_of(scratch) + used);

    *chunk = (struct chunk){.kind = kind, .phase = scratch->chunk_phase, .address = address};
    return chunk;
}

INLINE void end_chunk(struct scratch *scratch, struct chunk *chunk, uint64_t length)
{
    PIN(length);
    if (length > settings.chunk_limit - 8)
        return;
    /* The padding must not keep bytes of an earlier record. */
    *(uint64_t *)((char *)(chunk + 1) + length) = 0;
    chunk->length = (uint32_t)length;
    scratch->used += (uint32_t)(sizeof(*chunk) + (length + 7) / 8 * 8);
}

INLINE void add_bare_chunk(struct scratch *scratch, uint8_t kind, uint64_t address)
{
    if (begin_chunk(scratch, kind, address))
        scratch->used += sizeof(struct chunk);
}
