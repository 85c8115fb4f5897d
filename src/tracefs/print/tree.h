/*
 * A parsed "print fmt". What the parser does not know becomes an UNKNOWN node, so that the rest
 * still tells what fields mean, even where the event cannot be printed.
 */
#pragma once

#include "tracefs/event_format.h"

enum print_kind {
    UNKNOWN,
    CONSTANT,
    VARIABLE, /* one of the kernel's, which counts as 0, as in perf */
    LITERAL,
    FIELD,        /* REC->field */
    FIELD_DATA,   /* __get_str(field), __get_dynamic_array(field) */
    FIELD_LENGTH, /* __get_dynamic_array_len(field) */
    CPUMASK,      /* __get_cpumask(field) */
    BITMASK,      /* __get_bitmask(field) */
    ELEMENT,      /* first[second] */
    CAST,         /* `number` has the bits that it keeps */
    CHOICE,
    FLAGS,
    SYMBOLIC,
    HEX,
    HEX_STRING,
    ARRAY,
    /* C's operators with two operands. */
    EITHER,
    BOTH,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    EQUAL,
    UNEQUAL,
    AT_MOST,
    AT_LEAST,
    BELOW,
    ABOVE,
    BIT_OR,
    BIT_XOR,
    BIT_AND,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    REMAINDER,
};

/* What a node can be evaluated as: none of these if it depends on something unknown. */
enum {
    AS_NUMBER = 1,
    AS_TEXT = 2,
    AS_BYTES = 4,
};

struct print_node {
    enum print_kind kind;
    uint16_t uses, depth;
    const struct print_node *first, *second, *third;
    uint64_t number; /* a constant, or how many `names` */
    struct event_field *field;
    const char *text; /* a literal, or what goes between flags */
    const struct field_name *names;
};

/* Literal text, and then one conversion unless `argument` is NULL. */
struct print_piece {
    const char *text;
    size_t length;
    const struct print_node *argument;
    const struct print_node *precision; /* or NULL */
    char conversion;                    /* as in printf */
    char extension[7];                  /* of "%p", such as "I4" */
    bool to_the_left, with_zeros, with_prefix;
    unsigned width, bits;
    struct print_piece *next;
};

struct event_payload {
    const uint8_t *raw;
    size_t size;
};

/* parse.c: sets `pieces` and `is_printable` from what follows "print fmt:". Any bytes are safe. */
void print_format_parse(struct event_format *format, const char *text, size_t length);

/* hints.c: sets the fields' meanings and names by how the pieces print them. */
void print_hints_apply(struct event_format *format);
/* `lines` are those of tracefs/field_names.h, in whose names "%20" stands for a space. */
void field_names_apply(struct event_format *format, const char *lines);

/* print.c: all arithmetic is on 64 bits without a sign, as in perf. */
uint64_t print_node_number(const struct print_node *node, struct event_payload payload);

static inline const struct print_node *without_casts(const struct print_node *node)
{
    while (node->kind == CAST)
        node = node->first;
    return node;
}
