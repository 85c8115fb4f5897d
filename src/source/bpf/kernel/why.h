/* The one place where the syscall programs turn to --why: a call's exit is about to be sent. */
#pragma once

#include "why_failed.h"
#include "why_origin.h"
#include "why_slow.h"

/* A part's test must be quick, and its work in a VERIFIED_ONCE function that checks `wants.why`. */
INLINE void add_notes(struct task_state *state, uint32_t slot, int64_t result, uint64_t now)
{
    if (!settings.wants.why)
        return;
    note_if_slow(state, slot, now);
    if ((result < 0 || state->has_reasons || may_ask_for_error(state)) &&
        add_failure_facts(slot, state, result))
        add_caller_facts(slot, 0);
    if (settings.finds_origins && result < 0 && result >= -LARGEST_ERRNO)
        add_return_log(slot, state);
}
