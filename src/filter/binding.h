/* What the names in a filter stand for in one syscall. */
#pragma once

#include "abi/table.h"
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

/* `syscall` may be NULL. */
#define FOR_EACH_ARGUMENT(name, syscall)                                                        \
    for (const struct syscall_argument *(name) = (syscall) ? syscall_arguments(syscall) : NULL; \
         (name) && (name)->size; (name)++)

/* Whether `path` names the argument, or a member of it. */
bool argument_is_named(const struct syscall_argument *argument, const char *path);

bool node_is_compared_with_text(const struct node *name);
