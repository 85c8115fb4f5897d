/*
 * The calls that i386 also makes through socketcall and ipc, which take a code as their first
 * argument. Sources know only those two multiplexers; the narrowing tells their subcalls apart.
 */
#pragma once

#include "abi/table.h"
#include "base/util.h"

enum {
    I386_SOCKETCALL = 102,
    I386_IPC = 117,
    SUBCALL_CODES = 32, /* of one multiplexer; the last stands for all higher ones */
    SUBCALLS = 2 * SUBCALL_CODES,
};

static inline bool is_multiplexer(enum abi abi, int32_t number)
{
    return abi == ABI_I386 && (number == I386_SOCKETCALL || number == I386_IPC);
}

/* A subcall is known by its multiplexer's first index plus its code. */
static inline size_t first_subcall(int32_t multiplexer)
{
    return multiplexer == I386_IPC ? SUBCALL_CODES : 0;
}

static inline int32_t multiplexer_of(size_t subcall)
{
    return subcall < SUBCALL_CODES ? I386_SOCKETCALL : I386_IPC;
}

/* The bits of the first argument that are the code; ipc has a version above them. */
static inline uint32_t subcall_code_mask(int32_t multiplexer)
{
    return multiplexer == I386_IPC ? UINT16_MAX : UINT32_MAX;
}

/* For the enter of a multiplexer. */
static inline size_t subcall_of(const struct record_enter *enter)
{
    size_t code = enter->args[0] & subcall_code_mask(enter->number);

    return first_subcall(enter->number) + MIN(code, (size_t)SUBCALL_CODES - 1);
}

/* NULL for a code that is no call. */
const char *subcall_name(size_t subcall);

/* The name that -e has for any call, as syscall_name() gives it but for a subcall. */
const char *selectable_name(const struct record_enter *enter, const char *machine, char buffer[32]);
