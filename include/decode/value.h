/*
 * Typed values: what decoding gives a view. They hold facts and nothing of any format.
 * A value lives until its decoder's next use.
 */
#pragma once

#include <stdbool.h>

#include "abi/constants.h"
#include "base/arena.h"
#include "record/descriptor.h"
#include "record/record.h"

enum value_kind {
    VALUE_SIGNED, /* `raw` is sign-extended */
    VALUE_UNSIGNED,
    VALUE_HEX,        /* a number that is best read in hex */
    VALUE_ADDRESS,    /* `raw`; also memory that was not read. Has `symbol` if one names it. */
    VALUE_CONSTANTS,  /* an enum or flags: `constants` name `raw`, but for the bits in `unnamed` */
    VALUE_STRING,     /* `bytes`: text or a buffer */
    VALUE_PATH,       /* `bytes` */
    VALUE_DESCRIPTOR, /* `raw`, signed; `descriptor` if it was named; `constants` for AT_FDCWD */
    VALUE_MODE,       /* `raw`: a file's type, if any, and its permissions */
    VALUE_DEVICE,     /* `raw`: major << 32 | minor */
    VALUE_SIGNAL,     /* `raw` */
    VALUE_SIGNAL_SET, /* `raw`: bit N - 1 for signal N */
    VALUE_PORT,       /* `raw`, in host order; it was in network order */
    VALUE_IP_ADDRESS, /* `bytes`: 4 or 16 */
    VALUE_STRUCT,     /* named `children` */
    VALUE_ARRAY,      /* unnamed `children` */
    VALUE_CHANGE,     /* two `children`: an in-out argument at entry and at exit */
    VALUE_FLOAT,      /* `raw`: the bits of a float or a double, by `size` */
};

enum value_flag {
    VALUE_CUT = 1 << 0,           /* a string or array goes on; a struct has fields left out */
    VALUE_INDIRECT = 1 << 1,      /* it was read from memory at `address` */
    VALUE_UNREADABLE = 1 << 2,    /* a VALUE_ADDRESS of unreadable memory; else cut at `unnamed` */
    VALUE_AT_EXIT = 1 << 3,       /* an argument that is only known once the call has returned */
    VALUE_BINARY = 1 << 4,        /* a string that is not text */
    VALUE_IS_FLAGS = 1 << 5,      /* VALUE_CONSTANTS that is a set, not one choice */
    VALUE_IS_PROCESS = 1 << 6,    /* a number that is a pid or tid */
    VALUE_IS_DATE = 1 << 7,       /* seconds since 1970, or a struct of them and their fraction */
    VALUE_IN_AND_OUT = 1 << 8,    /* an argument that may become a VALUE_CHANGE at exit */
    VALUE_KEEPS_ORDER = 1 << 9,   /* flags that every format shows in the order given */
    VALUE_IGNORED = 1 << 10,      /* a descriptor that the kernel does not look at in this call */
    VALUE_OF_RING = 1 << 11,      /* a request's descriptor that is_ring_descriptor() holds for */
    VALUE_UNSHAPED = 1 << 12,     /* too little was read for its decoder, so it takes no form */
    VALUE_IS_GROUP = 1 << 13,     /* a VALUE_IS_PROCESS that names the group or session it leads */
    VALUE_NEVER_JOINED = 1 << 14, /* one that need not be a pid of the caller's namespace */
    VALUE_JOINED = 1 << 15,       /* one that has a `join` */
};

enum {
    CHAIN_IS_BROKEN = 1, /* the `raw` of a chain's cut array, if an offset has led outside it */
    CHANGE_OF_STATE = 1, /* the `raw` of a VALUE_CHANGE that is a member's, and no argument's */
};

/* The task that a pid of another PID namespace means. A negative one means its group. */
struct join {
    int32_t id;
    uint32_t pid, tid;
    char comm[COMM_SIZE];
    bool is_reaped; /* the call has waited for its end */
    const struct join *next;
};

struct decoded_descriptor {
    struct descriptor_info info;
    const struct socket_info *socket; /* for DESCRIPTOR_SOCKET */
    const char *text;
    size_t text_length;
};

struct value {
    const char *name; /* of the argument or field; NULL in an array */
    struct value *next;
    uint8_t kind;
    uint8_t size;   /* of a number, in bytes */
    uint16_t flags; /* enum value_flag */
    uint16_t form; /* what a generic kind stands for, such as a wait status; a view may ignore it */
    uint32_t count; /* of bytes, constants or children */
    uint64_t raw;
    uint64_t address;
    union {
        const uint8_t *bytes;
        struct value *children;
        const struct decoded_descriptor *descriptor;
        const struct join *join;
        const struct chunk *symbol; /* a CHUNK_SYMBOL with one frame */
    };
    union {
        const struct constant *const *constants; /* in the description's order */
        const struct value *undecoded;           /* with FORM_as_bytes: the same as bytes */
    };
    uint64_t unnamed;
    const char *family; /* the prefix that an unknown constant would have: "O_"; or NULL */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared */
#define FOR_EACH_VALUE(name, first) \
    for (const struct value *name = (first); (name); (name) = (name)->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline struct value *value_new(struct arena *arena, enum value_kind kind, uint64_t raw)
{
    struct value *value = arena_alloc(arena, sizeof(*value));

    value->kind = (uint8_t)kind;
    value->raw = raw;
    return value;
}

/*
 * Names `value->raw` from `set`: makes it VALUE_CONSTANTS, with `constants`, `count`, `unnamed`,
 * `family` and VALUE_IS_FLAGS. An enum that has no such name leaves `count` 0.
 */
void value_name_constants(struct value *value, const struct constant_set *set, struct arena *arena);
