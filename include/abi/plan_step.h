/* The part of running a plan that touches no memory, shared by BPF and user space. */
#pragma once

#include <stdbool.h>

#include "abi/plan.h"
#include "record/record.h"

#define PLAN_INLINE static inline __attribute__((always_inline))

/* For the codes from PLAN_SET to PLAN_SIGN_EXTEND: the new value of a. */
PLAN_INLINE uint64_t plan_compute(uint8_t code, uint64_t a, uint64_t operand)
{
    switch (code) {
    case PLAN_ADD:
        return a + operand;
    case PLAN_SUBTRACT:
        return a - operand;
    case PLAN_MULTIPLY:
        return a * operand;
    case PLAN_AND:
        return a & operand;
    case PLAN_OR:
        return a | operand;
    case PLAN_SHIFT_LEFT:
        return a << (operand & 63);
    case PLAN_SHIFT_RIGHT:
        return a >> (operand & 63);
    case PLAN_MINIMUM:
        return a < operand ? a : operand;
    case PLAN_SIGN_EXTEND:
        return (uint64_t)(int64_t)(int32_t)operand;
    default:
        return operand;
    }
}

/* For the jumps: whether this one is taken. */
PLAN_INLINE bool plan_jumps(uint8_t code, uint64_t a, uint64_t operand)
{
    switch (code) {
    case PLAN_JUMP_EQUAL:
        return a == operand;
    case PLAN_JUMP_UNEQUAL:
        return a != operand;
    case PLAN_JUMP_BELOW:
        return a < operand;
    case PLAN_JUMP_NOT_BELOW:
        return a >= operand;
    case PLAN_JUMP_LESS:
        return (int64_t)a < (int64_t)operand;
    default:
        return (int64_t)a >= (int64_t)operand;
    }
}

/* For PLAN_OUTPUT. The last range grows to cover all that find no room. */
PLAN_INLINE void plan_outputs_add(struct plan_outputs *outputs, uint64_t start, uint64_t length)
{
    /* A length that is the result is negative after EFAULT, yet a part may have been written. */
    uint64_t end = start + ((int64_t)length < 0 ? PLAN_PATH_LIMIT : length);
    struct plan_range *last = &outputs->ranges[PLAN_OUTPUT_RANGES - 1];

    if (!start || !length)
        return;
    if (outputs->count < PLAN_OUTPUT_RANGES)
        outputs->ranges[outputs->count++ % PLAN_OUTPUT_RANGES] = (struct plan_range){start, end};
    else
        *last = (struct plan_range){start < last->start ? start : last->start,
                                    end > last->end ? end : last->end};
}

/* Whether a chunk that was read after the call may hold what the call wrote. */
PLAN_INLINE bool plan_outputs_touch(const struct plan_outputs *outputs, const struct chunk *chunk)
{
    bool has_terminator = chunk->kind == CHUNK_STRING && chunk->status != CHUNK_FAULTED;
    uint64_t end = chunk->address + chunk->length + has_terminator;

    for (uint64_t i = 0; i < PLAN_OUTPUT_RANGES && i < outputs->count; i++)
        if (outputs->ranges[i].start < end && chunk->address < outputs->ranges[i].end)
            return end != chunk->address;
    return false;
}
