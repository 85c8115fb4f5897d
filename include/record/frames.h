/* The data of the chunks that carry stacks. */
#pragma once

#include <stdint.h>

/*
 * CHUNK_USER_REGISTERS, by DWARF number in `abi`. The ip has a field of its own.
 * A CHUNK_USER_STACK or a callchain that ended at a limit has the status CHUNK_CUT.
 */
struct user_registers {
    uint32_t abi;
    uint32_t known; /* bit N: values[N] was captured */
    uint64_t ip;
    uint64_t values[32];
};

/*
 * CHUNK_RETURN_ADDRESSES is a run of these, innermost first: what return probes have replaced on
 * the stack. With the status CHUNK_COMPLETE it has exactly those that are pending.
 */
struct replaced_return {
    uint64_t stack_pointer; /* at the function's entry */
    uint64_t address;
};

enum {
    FRAME_KERNEL = 1, /* its dso is a module's name, or empty for the kernel itself */
    FRAME_INLINED = 2,
    FRAME_DATA = 4,        /* in a mapping that is not executable */
    FRAME_INTERPRETED = 8, /* its dso names the language, and its address is that of bytecode */
};

/*
 * CHUNK_FRAMES is a run of these, innermost first, each followed by three terminated strings
 * (symbol, dso, source file; empty where unknown) and padding to 8. The chunk's status is
 * CHUNK_CUT if the stack goes on beyond what could be unwound, other than by the depth asked for.
 */
struct packed_frame {
    uint16_t size;
    uint16_t flags;
    uint32_t line;
    uint64_t address;
    uint64_t symbol_offset;
    uint64_t dso_address; /* what addr2line takes */
    uint64_t file_offset;
};
