/*
 * Capture plans: small programs that say which user memory and descriptors a call needs copied.
 * The generator compiles them from the descriptions; the BPF programs and the ptrace source run
 * them; filters on integer arguments compile to the same operations.
 *
 * An operation names a register `a` and an operand, registers[b] + `immediate`.
 * Registers are 64 bits wide, and keep their values from a call's entry plan to its exit plan.
 */
#pragma once

#include <stdint.h>

enum plan_register {
    /* 0 to 5 are the arguments, zero-extended in a 32-bit ABI. No plan writes below 11. */
    PLAN_RESULT = 6, /* sign-extended; set for exit plans */
    PLAN_ZERO,
    PLAN_STRING_LIMIT, /* from struct capture_wants */
    PLAN_ARRAY_LIMIT,
    PLAN_VERBOSE,
    PLAN_FIRST_TEMPORARY, /* undefined until set */
    PLAN_REGISTERS = 32,
};

enum plan_code {
    PLAN_END,    /* for a filter: the call passes */
    PLAN_REJECT, /* filters only */

    PLAN_SET, /* a = operand */
    PLAN_ADD, /* a += operand, and so on */
    PLAN_SUBTRACT,
    PLAN_MULTIPLY,
    PLAN_AND,
    PLAN_OR,
    PLAN_SHIFT_LEFT,
    PLAN_SHIFT_RIGHT,
    PLAN_MINIMUM,     /* unsigned */
    PLAN_SIGN_EXTEND, /* a = the low 32 bits of the operand, signed */

    PLAN_JUMP_EQUAL, /* go to `target` if a == operand, and so on */
    PLAN_JUMP_UNEQUAL,
    PLAN_JUMP_BELOW, /* unsigned */
    PLAN_JUMP_NOT_BELOW,
    PLAN_JUMP_LESS, /* signed */
    PLAN_JUMP_NOT_LESS,

    /* a = the `target` (1, 2, 4 or 8) bytes of user memory at the operand; 0 if unreadable */
    PLAN_LOAD,

    /*
     * a = 1 if memory is wanted and the int in the operand is a netlink socket; else a keeps its 0.
     * Its messages need its protocol, so this adds its CHUNK_DESCRIPTOR if no others are wanted.
     */
    PLAN_IS_NETLINK,

    /* Each of these adds a chunk for the address in a, unless that is NULL. */
    PLAN_COPY,   /* CHUNK_MEMORY of operand bytes, unless that is 0 */
    PLAN_STRING, /* CHUNK_STRING of at most operand bytes; CHUNK_CUT if the string is longer */
    PLAN_PATH,   /* the same, up to PLAN_PATH_LIMIT */

    /* CHUNK_DESCRIPTOR for the int in a, if it is open. With an operand, memory is enough to want
     * it. */
    PLAN_DESCRIPTOR,

    /*
     * Output plans only: the call may have written operand bytes at the address in a. An input that
     * is read after the call counts only if it overlaps no such range.
     */
    PLAN_OUTPUT,
};

enum {
    PLAN_ARGUMENT_MASK = 7, /* in `flags`: the chunk's `argument` */
    /* The BPF loader sets these, to save steps. */
    PLAN_IS_LAST = 16,   /* PLAN_END follows */
    PLAN_IS_CAPPED = 32, /* of a last PLAN_COPY: it copies at most PLAN_STRING_LIMIT bytes */
};

enum {
    PLAN_PATH_LIMIT = 4096,
    PLAN_STEP_LIMIT = 1 << 22, /* a run ends after this many operations */
    /* Once a run has copied its budget, each further copy is a short one. */
    PLAN_COPY_BUDGET = 14 << 20,
    PLAN_SHORT_COPY = 1024,
    PLAN_OUTPUT_RANGES = 8,
};

struct plan_op {
    uint8_t code;
    uint8_t a, b;
    uint8_t flags;
    uint32_t target; /* an index in the same array */
    uint64_t immediate;
};

/* What an output plan has found. Zeroed is empty. */
struct plan_outputs {
    uint64_t count;
    struct plan_range {
        uint64_t start, end;
    } ranges[PLAN_OUTPUT_RANGES];
};
