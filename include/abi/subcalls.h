/*
 * The calls that i386 also makes through socketcall and ipc, which take a code as their first
 * argument. Sources know only those two multiplexers; the filter tells their subcalls apart.
 */
#pragma once

#include "abi/table.h"
#include "base/util.h"

enum {
    MULTIPLEXERS = 2,
    SUBCALL_CODES = 32, /* of one multiplexer; the last stands for all higher ones */
    SUBCALLS = MULTIPLEXERS * SUBCALL_CODES,
};

struct multiplexer {
    int32_t number;
    uint32_t code_mask;
    char names[SUBCALL_CODES][12]; /* empty for a code that is no call */
};

/* Generated from the descriptions with the role `multiplexes`. */
extern const struct multiplexer multiplexers[MULTIPLEXERS];

static inline bool is_multiplexer(enum abi abi, int32_t number)
{
    return abi == ABI_I386 &&
           (number == multiplexers[0].number || number == multiplexers[1].number);
}

/* A subcall is known by its multiplexer's first index plus its code. */
static inline size_t first_subcall(int32_t multiplexer)
{
    return multiplexer == multiplexers[0].number ? 0 : SUBCALL_CODES;
}

static inline int32_t multiplexer_of(size_t subcall)
{
    return multiplexers[subcall / SUBCALL_CODES].number;
}

/* The bits of the first argument that are the code; ipc has a version above them. */
static inline uint32_t subcall_code_mask(int32_t multiplexer)
{
    return multiplexers[first_subcall(multiplexer) / SUBCALL_CODES].code_mask;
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
