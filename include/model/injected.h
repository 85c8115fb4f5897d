/* Operations that --inject altered. */
#pragma once

#include "model/operation.h"
#include "record/injected.h"

/* INJECTED_* flags; 0 for a call that was left alone. */
static inline unsigned operation_injected(const struct operation *operation)
{
    return (operation->exit ? operation->exit->header : operation->enter->header).flags &
           INJECTED_ANY;
}

/* Even exit returns if its result is injected. */
static inline bool operation_never_returns(const struct operation *operation)
{
    return operation_has_role(operation, ROLE_NEVER_RETURNS) &&
           !(operation_injected(operation) & INJECTED_RESULT);
}
