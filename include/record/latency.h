/* Duration buckets, shared by the BPF programs and the summaries: 16 to each power of two. */
#pragma once

#include <stdint.h>

enum {
    LATENCY_STEP_BITS = 4,
    LATENCY_STEPS = 1 << LATENCY_STEP_BITS,
    LATENCY_BUCKETS = (64 - LATENCY_STEP_BITS + 1) * LATENCY_STEPS,
};

/* The place of the highest set bit. Without branches, which the BPF verifier would each follow. */
static inline uint32_t highest_bit(uint64_t number)
{
    uint64_t place = 0;

    for (uint32_t step = 32; step; step /= 2) {
        uint64_t shift = (-(number >> step) >> 63) * step;

        number >>= shift;
        place += shift;
    }
    return (uint32_t)place;
}

static inline uint32_t latency_bucket(uint64_t nanoseconds)
{
    uint32_t shift = highest_bit(nanoseconds | LATENCY_STEPS) - LATENCY_STEP_BITS;

    return shift * LATENCY_STEPS + (uint32_t)(nanoseconds >> shift);
}

/* The shortest duration in a bucket. */
static inline uint64_t latency_bucket_start(uint32_t bucket)
{
    if (bucket < LATENCY_STEPS)
        return bucket;
    return (uint64_t)(LATENCY_STEPS + bucket % LATENCY_STEPS) << (bucket / LATENCY_STEPS - 1);
}
