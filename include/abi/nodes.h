/*
 * The descriptions in beautifiers/ as the generator lays them out for the decoder.
 * Nodes name each other by index, so they need no relocation. Index 0 means none.
 */
#pragma once

#include <stdint.h>

enum {
    STRUCT_DEPTH_LIMIT = 12, /* counting the arguments, which are laid out as a struct of words */
    DECODER_OPERANDS = 4,
};

enum type_code {
    TYPE_VOID,
    TYPE_NUMBER,   /* `inner` is a constant set, or 0 */
    TYPE_POINTER,  /* to `inner`; an output is valid if `expression` holds */
    TYPE_BYTES,    /* `expression` of them, up to `max` or else the string limit */
    TYPE_STRING,   /* terminated; up to `max` or else the string limit */
    TYPE_ARRAY,    /* `expression` of `inner`, up to `max` or else the array limit */
    TYPE_LIST,     /* the same, ended by a zero */
    TYPE_SEQUENCE, /* records of `inner` in `expression` bytes; see below */
    TYPE_STRUCT,   /* `count` members from `first` */
    TYPE_GROUP,    /* the same, as part of the struct around it */
    TYPE_SWITCH,   /* on `expression`: `count` sorted choices from `first`, or else `inner` */
    TYPE_SIZED,    /* `inner` in `expression` bytes: no fewer than `count`, and `max` are read */
    TYPE_BUDGET,   /* `inner`, in which take() hands out `expression` */
    TYPE_CHANGED,  /* `inner`, beside what it was at entry */
    TYPE_VIA,      /* `inner`, then hand-written decoder `max`; operands are as members */
    TYPE_CHAIN,    /* records of `inner` in `expression` bytes, of which `max` are read */

    TYPE_ATTRIBUTES, /* netlink's, named by the set `max`; `inner` is the type of their payloads */
    TYPE_MESSAGES,   /* structs `inner`, each of which starts with its length in `count` bytes */
    TYPE_PAYLOAD,    /* `inner` in all the bytes at hand, or else those bytes */
};

/*
 * A chain's `kind`. Its first member is the number in a record that leads to the next. If it has a
 * second, that computes how many records there are; else the last has a link of 0.
 */
enum chain_link {
    LINK_NONE,         /* one record, and no members */
    LINK_FROM_RECORD,  /* an offset from the start of the record */
    LINK_FROM_START,   /* from that of the chain */
    LINK_AFTER_RECORD, /* the bytes between this record and the next */
};

enum direction {
    DIRECTION_AS_PARENT,
    DIRECTION_IN,
    DIRECTION_OUT,
    DIRECTION_IN_OUT,
    DIRECTION_UPDATE,
};

enum type_option {
    TYPE_IS_SIGNED = 1,
    TYPE_IS_BIG_ENDIAN = 2,
    TYPE_IS_TERMINATED = 4, /* bytes that end at a NUL */
    TYPE_LEADS_TO_PATH = 8,
    TYPE_IS_PARTIAL = 16, /* strace and decoders, too, take what comes before unreadable memory */
    TYPE_IS_ZERO_EXTENDED = 32, /* a TYPE_SIZED whose missing end counts as zeros */
    TYPE_IS_EXAMINED = 64,      /* a descriptor that is named whenever memory is wanted */
};

/* A record of a sequence has its own length in `count` bytes at offset `first`. */
struct type_node {
    uint8_t code;
    uint8_t kind; /* enum value_kind, or a pointer's enum direction */
    uint8_t options;
    uint8_t alignment;    /* of a sequence's records */
    uint16_t flags, form; /* for the value */
    uint32_t size;        /* 0 if it is only known from the call */
    uint32_t inner, expression, max, first, count;
};

enum member_role {
    MEMBER_PLAIN,
    MEMBER_SPLICED, /* a group, or a switch between groups */
    MEMBER_RESULT,
    MEMBER_DETAIL,
};

enum member_option {
    MEMBER_IS_VERBOSE = 1,
    MEMBER_IS_LATE = 2,
    MEMBER_IS_EARLY = 4,
};

struct member_node {
    uint32_t name; /* an offset in node_names */
    uint32_t type, condition;
    uint32_t value; /* an expression in place of storage */
    uint16_t offset;
    uint8_t role, options;
};

struct choice_node {
    uint64_t value;
    uint32_t type;
};

enum expression_code {
    EXPRESSION_CONSTANT,
    EXPRESSION_FIELD,  /* `size` bytes at offset `value` in the struct at `depth` */
    EXPRESSION_WINDOW, /* the bytes that the struct at `depth` has */
    EXPRESSION_HERE,   /* its address */
    EXPRESSION_RESULT,
    EXPRESSION_VERBOSE,
    EXPRESSION_STRING_LIMIT,
    EXPRESSION_ARRAY_LIMIT,
    EXPRESSION_FOR_STRACE,
    EXPRESSION_FAULTS, /* in the `right` bytes at the address `left` */
    EXPRESSION_LOAD,   /* `size` bytes at the address `left` */
    EXPRESSION_TAKE,
    EXPRESSION_IS_NETLINK,
    EXPRESSION_CAPTURED,       /* whether the record has `right` bytes at the address `left` */
    EXPRESSION_UNREAD,         /* the bytes of the struct at `depth` that could not be read */
    EXPRESSION_ATTRIBUTE_TYPE, /* of the innermost attribute */
    EXPRESSION_SIBLING,        /* the hashed text of attribute `value` of the list at `depth` */
    EXPRESSION_GENERIC_FAMILY, /* the hashed name of the generic netlink family `left` */
    EXPRESSION_OLD,
    EXPRESSION_CHOOSE, /* `value` ? `left` : `right` */

    EXPRESSION_ADD,
    EXPRESSION_SUBTRACT,
    EXPRESSION_MULTIPLY,
    EXPRESSION_DIVIDE,
    EXPRESSION_AND,
    EXPRESSION_OR,
    EXPRESSION_SHIFT_LEFT,
    EXPRESSION_SHIFT_RIGHT,
    EXPRESSION_MINIMUM,
    EXPRESSION_EQUAL,
    EXPRESSION_BELOW,
    EXPRESSION_LESS,
};

struct expression_node {
    uint8_t code, depth, size, is_signed;
    uint32_t left, right;
    uint64_t value;
};

/* For the codes from EXPRESSION_ADD on. */
static inline uint64_t expression_combine(unsigned code, uint64_t left, uint64_t right)
{
    switch (code) {
    case EXPRESSION_ADD:
        return left + right;
    case EXPRESSION_SUBTRACT:
        return left - right;
    case EXPRESSION_MULTIPLY:
        return left * right;
    case EXPRESSION_DIVIDE:
        return right ? left / right : 0;
    case EXPRESSION_AND:
        return left & right;
    case EXPRESSION_OR:
        return left | right;
    case EXPRESSION_SHIFT_LEFT:
        return left << (right & 63);
    case EXPRESSION_SHIFT_RIGHT:
        return left >> (right & 63);
    case EXPRESSION_MINIMUM:
        return left < right ? left : right;
    case EXPRESSION_EQUAL:
        return left == right;
    case EXPRESSION_BELOW:
        return left < right;
    default:
        return (int64_t)left < (int64_t)right;
    }
}

extern const struct type_node type_nodes[];
extern const struct member_node member_nodes[];
extern const struct choice_node choice_nodes[];
extern const struct expression_node expression_nodes[];
extern const char node_names[];
