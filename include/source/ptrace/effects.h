/* Syscalls that change what the tracer remembers about a task, whether selected or not. */
#pragma once

#include "abi/table.h"

enum call_effect {
    EFFECT_NONE,
    EFFECT_EXECUTES,
    EFFECT_CHANGES_IDENTITY,
    EFFECT_OPENS,    /* with flags in the second argument */
    EFFECT_OPENS_AT, /* in the third */
    EFFECT_WRITES,
    EFFECT_PROTECTS, /* with a protection in the third argument */
    EFFECT_MAPS,     /* without one */
    EFFECT_WAITS,    /* fails with EINTR at any stop, having done nothing */
};

struct call_effects {
    uint8_t by_number[ABI_OTHER + 1][SYSCALL_NUMBERS];
};

void call_effects_init(struct call_effects *effects);

static inline enum call_effect call_effect(const struct call_effects *effects, enum abi abi,
                                           int32_t number)
{
    return (uint32_t)number < SYSCALL_NUMBERS ? effects->by_number[abi][number] : EFFECT_NONE;
}
