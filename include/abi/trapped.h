/*
 * A call that seccomp traps or kills never runs. The kernel rolls the result register back, so the
 * call seems to return its own number, or on Arm its first argument. Sources report it as a failure
 * with an errno that no kernel has, which recordings store.
 */
#pragma once

#include "record/record.h"

enum {
    ESECCOMP = 3001,
};

static inline int64_t rolled_back_result(uint32_t abi, int32_t number, const uint64_t *args)
{
    if (abi == ABI_X86_64 || abi == ABI_I386)
        return number;
    return abi == ABI_AARCH64 ? (int64_t)args[0] : (int32_t)args[0];
}
