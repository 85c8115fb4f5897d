/* Building records, and sending them. */
#pragma once

#include "maps.h"

INLINE void *ring_of(uint32_t cpu)
{
    if (settings.shards == 1)
        return &ring_0;
    switch (cpu & (settings.shards - 1)) {
    case 0:
        return &ring_0;
    case 1:
        return &ring_1;
    case 2:
        return &ring_2;
    case 3:
        return &ring_3;
    case 4:
        return &ring_4;
    case 5:
        return &ring_5;
    case 6:
        return &ring_6;
    default:
        return &ring_7;
    }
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

    if (urgency == MAY_DROP && filled + size > settings.enter_level)
        return false;
    return bpf_ringbuf_output(ring, (void *)record, size, wake_flag(filled, size)) == 0;
}

VERIFIED_ONCE int send_scratch(uint32_t slot, enum urgency urgency)
{
    struct scratch *scratch = scratch_at(slot);
    uint64_t size = scratch ? scratch->used : 0;

    PIN(size);
    if (!scratch || size > settings.record_limit + settings.chunk_limit)
        return false;
    ((struct record *)scratch->record)->size = (uint32_t)size;
    return send_bytes(scratch->record, size, slot / SCRATCH_SLOTS, urgency);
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

    struct chunk *chunk = (struct chunk *)((char *)scratch->record + used);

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
