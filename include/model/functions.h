/* What views ask of a function's call. */
#pragma once

#include "model/view.h"
#include "record/function.h"

/* The innermost open call or syscall that an operation is inside; or NULL. */
const struct operation *operation_caller(const struct operation *operation);

/* Of a timed call: its duration less that of the probed functions that it called. */
uint64_t function_own_time(const struct operation *call);

static inline bool function_is_in_interrupt(const struct operation *call)
{
    return call->enter->header.flags & CALL_IN_INTERRUPT;
}

/* The errno of a kernel function that failed; else 0. */
static inline int function_errno(const struct operation *call)
{
    return call->exit && call->enter->header.flags & CALL_IN_KERNEL
               ? syscall_error(call->exit->result)
               : 0;
}

/* `type` may be NULL. */
static inline bool event_type_has_members(const struct event_type *type)
{
    return type && type->definition->flags & PROBE_HAS_MEMBERS;
}
