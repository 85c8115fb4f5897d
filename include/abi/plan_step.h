/* The part of running a plan that touches no memory, shared by BPF and user space. */
#pragma once

#include <stdbool.h>

#include "abi/plan.h"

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
