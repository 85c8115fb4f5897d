/* What the names in a filter stand for in one syscall. */
#pragma once

#include "capture/selection.h"
#include "filter/expression.h"

enum binding_kind {
    BOUND_FIXED, /* `value`: a constant, a bare word, or absent */
    BOUND_REGISTER,
    BOUND_RESULT,
    BOUND_ERRNO,
    BOUND_DECODED, /* a string, a struct's member, or whatever else only decoding gives */
    BOUND_TASK,
};

struct binding {
    enum binding_kind kind;
    uint8_t place;        /* the register */
    struct operand value; /* of a field, only its type */
};

/* A name that is no field of the call is absent. `syscall` may be NULL. */
struct binding binding_find(const struct node *name, enum abi abi, const struct syscall *syscall);

/* A constant's value, an errno's or a signal's too; or absent. This is slow. */
struct operand binding_constant(const char *name, enum abi abi);

bool register_is_descriptor(const struct syscall *syscall, unsigned place);

/* Checks a filter's names against the calls that it is bound to. */
int check_syscall_filter(const struct expression *expression, const struct selection *selection,
                         struct error *error);
/* Adds a line with the arguments of each of those calls. */
void list_filter_arguments(const char *filter, const struct selection *selection,
                           struct error *error);
