/* The arguments of a tracepoint's print format, as trees that are worked out for each event. */
#pragma once

#include "base/text.h"
#include "tracefs/event_format.h"

enum operation {
    CONSTANT,
    FIELD,
    ELEMENT,
    CHOICE,
    LITERAL,
    FLAGS,
    SYMBOLIC,
    /* Operators with two operands. */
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

struct expression {
    enum operation operation;
    unsigned depth;
    const struct expression *first, *second, *third;
    uint64_t number; /* a constant, the length of `text`, or how many `names` */
    const struct event_field *field;
    const char *text; /* a literal, or what goes between flags */
    const struct field_name *names;
};

struct event_bytes {
    const uint8_t *raw;
    size_t size;
};

/* As in libtraceevent, all arithmetic is on 64 bits without a sign. */
uint64_t expression_number(const struct expression *expression, struct event_bytes event);
/* Appends the string, escaped for a terminal. */
void expression_add_string(const struct expression *expression, struct event_bytes event,
                           struct text *out);
