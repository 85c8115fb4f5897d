/*
 * Most plans name a descriptor or test the result, and then make one copy at most. Those steps are
 * taken here, without the three nested calls that lead to a copy in run_plan().
 */
#pragma once

#include "plans.h"

/* For a plan's last step. Returns false, with nothing added, unless it is one whole copy. */
INLINE bool add_last_copy(struct scratch *scratch, const struct task_state *state,
                          const struct plan_op *op)
{
    bool is_path = op->code == PLAN_PATH;
    bool is_plain = is_path ? settings.wants.paths && !settings.wants.working_directory
                            : settings.wants.memory && op->code == PLAN_COPY;

    /* Only run_plan() sets the registers after PLAN_ZERO. */
    if (!is_plain || op->b > PLAN_ZERO || scratch->used > settings.plan_limit)
        return false;

    uint64_t address = state->registers[op->a % PLAN_REGISTERS];
    uint64_t limit = is_path ? PLAN_PATH_LIMIT : operand_of(op, state, string_limit_of(state));

    if (!address || !limit)
        return true;

    struct chunk *chunk = begin_chunk(scratch, is_path ? CHUNK_STRING : CHUNK_MEMORY, address);

    PIN(limit);
    if (!chunk || limit > settings.chunk_limit - 8)
        return false;

    uint64_t length = (uint64_t)fill_chunk(chunk, is_path, address, limit);

    if (length > limit)
        return false;
    chunk->argument = op->flags & PLAN_ARGUMENT_MASK;
    end_chunk(scratch, chunk, length);
    return true;
}

/* As run_plan(), for a record that has just been begun. */
INLINE void run_capture_plan(struct scratch *scratch, uint32_t slot, struct task_state *state,
                             uint32_t position)
{
    const struct plan_op *op = operation_at(position);

    if (!op)
        return;

    uint64_t a = state->registers[op->a % PLAN_REGISTERS];

    if (op->code == PLAN_DESCRIPTOR) {
        if (wants_descriptor(scratch, op, (int32_t)a))
            name_descriptor(slot, state, op, (int32_t)a);
        if (op->flags & PLAN_IS_LAST)
            return;
        position++;
    } else if (op->code == PLAN_JUMP_LESS && op->a == PLAN_RESULT && op->b == PLAN_ZERO) {
        position = (int64_t)a < (int64_t)op->immediate ? op->target : position + 1;
    }
    op = operation_at(position);
    if (op && op->code != PLAN_END &&
        !(op->flags & PLAN_IS_LAST && add_last_copy(scratch, state, op)))
        run_plan(slot, state, position);
}
