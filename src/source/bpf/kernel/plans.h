/* Runs capture plans and filters: see abi/plan.h. */
#pragma once

#include "abi/plan_step.h"
#include "descriptors.h"

#define PAGE_SIZE UINT64_C(4096) /* or a divisor of it */

struct probe {
    struct scratch *scratch;
    uint64_t address;
};

static long probe_page(__attribute__((unused)) uint32_t index, struct probe *probe)
{
    uint64_t address = probe->address + probe->scratch->readable;
    uint8_t byte;

    if (bpf_probe_read_user(&byte, 1, (const void *)address) < 0)
        return 1;
    probe->scratch->readable += PAGE_SIZE - address % PAGE_SIZE;
    return 0;
}

/* How many of the bytes come before a page that cannot be read. */
VERIFIED_ONCE uint32_t readable_length(uint32_t slot, uint64_t address, uint32_t length)
{
    struct probe probe = {scratch_at(slot), address};

    if (!probe.scratch)
        return 0;
    probe.scratch->readable = 0;
    bpf_loop((uint32_t)((address % PAGE_SIZE + length + PAGE_SIZE - 1) / PAGE_SIZE), probe_page,
             &probe, 0);
    return probe.scratch->readable < length ? (uint32_t)probe.scratch->readable : length;
}

INLINE void note_fault(struct task_state *state, const struct chunk *chunk, uint64_t length)
{
    uint64_t count = state->fault_count;

    PIN(count);
    if (count >= NOTED_FAULTS || chunk->address < PAGE_SIZE)
        return;
    state->faults[count] =
        (struct fault){chunk->address, (uint32_t)length, chunk->kind, chunk->argument};
    state->fault_count++;
}

/* Its length, or less than 0. Older kernels count the NUL of every string but the empty one. */
INLINE long read_user_string(void *to, uint32_t room, const void *address)
{
    return (bpf_probe_read_user_str(to, room, address) ?: 1) - 1;
}

/* `tag` is the chunk's kind, and above it the argument. Returns the first byte. */
VERIFIED_ONCE int add_memory(uint32_t slot, struct task_state *state, uint32_t tag,
                             uint64_t address, uint64_t limit)
{
    struct scratch *scratch = scratch_at(slot);
    struct chunk *chunk = scratch ? begin_chunk(scratch, (uint8_t)tag, address) : NULL;
    bool is_string = (uint8_t)tag == CHUNK_STRING;
    long copied;

    if (!chunk || !state)
        return 0;
    chunk->argument = (uint8_t)(tag >> 8);
    PIN(limit);
    if (limit > settings.chunk_limit - 8) {
        limit = settings.chunk_limit - 8;
        chunk->status = is_string ? CHUNK_COMPLETE : CHUNK_CUT;
    }
    if (is_string)
        copied = read_user_string(chunk + 1, (uint32_t)limit + 2, (const void *)address);
    else
        copied =
            bpf_probe_read_user(chunk + 1, (uint32_t)limit, (const void *)address) ?: (long)limit;

    uint64_t length = (uint64_t)copied;

    if (copied < 0) {
        length = readable_length(slot, address, (uint32_t)limit + is_string);
        PIN(length);
        if (length > settings.chunk_limit ||
            bpf_probe_read_user(chunk + 1, (uint32_t)length, (const void *)address) < 0)
            length = 0;
        chunk->status = CHUNK_FAULTED;
        if (length <= limit && scratch->chunk_phase == PHASE_ENTRY)
            note_fault(state, chunk, limit);
    }
    if (length > limit) {
        length = limit;
        chunk->status = CHUNK_CUT;
    }
    end_chunk(scratch, chunk, length);
    return *(const uint8_t *)(chunk + 1);
}

struct run {
    struct task_state *state;
    struct scratch *scratch;
    uint32_t slot;
};

INLINE void name_descriptor(const struct run *run, int32_t fd, uint32_t argument)
{
    if (run->scratch->is_retry && fd != AT_FDCWD)
        return;
    if (fd == AT_FDCWD) {
        if (!settings.wants.working_directory || run->scratch->named_directory)
            return;
        run->scratch->named_directory = true;
    } else if (!settings.wants.descriptors) {
        return;
    }
    add_descriptor(run->slot, fd, argument);
}

INLINE void capture(const struct run *run, const struct plan_op *op, uint64_t a, uint64_t operand)
{
    uint32_t argument = op->flags & PLAN_ARGUMENT_MASK;
    uint8_t code = op->code;

    if (code != PLAN_DESCRIPTOR) {
        bool is_path = code == PLAN_PATH;

        if (!a || !(is_path ? settings.wants.paths : settings.wants.memory) ||
            (code == PLAN_COPY && !operand) ||
            (run->scratch->is_retry && op->flags & PLAN_OVERWRITTEN))
            return;

        uint32_t tag = argument << 8 | (code == PLAN_COPY ? CHUNK_MEMORY : CHUNK_STRING);

        if (add_memory(run->slot, run->state, tag, a, is_path ? PLAN_PATH_LIMIT : operand) == '/' ||
            !is_path)
            return;
        a = (uint64_t)AT_FDCWD;
    }
    name_descriptor(run, (int32_t)a, argument);
}

static long step(__attribute__((unused)) uint32_t index, struct run *run)
{
    uint32_t position = run->scratch->position++;
    const struct plan_op *op = bpf_map_lookup_elem(&operations, &position);

    if (!op || op->code <= PLAN_REJECT) {
        run->scratch->rejected = op && op->code == PLAN_REJECT;
        return 1;
    }

    uint64_t *a = &run->state->registers[op->a % PLAN_REGISTERS];
    uint64_t operand = run->state->registers[op->b % PLAN_REGISTERS] + op->immediate;

    if (op->code == PLAN_IS_NETLINK) {
        *a = settings.wants.memory && is_netlink_socket((int32_t)operand);
        if (*a && !settings.wants.descriptors && !run->scratch->is_retry)
            add_descriptor(run->slot, (int32_t)operand, 0);
    } else if (op->code > PLAN_LOAD) {
        capture(run, op, *a, operand);
        return op->flags & PLAN_IS_LAST ? 1 : 0;
    } else if (op->code == PLAN_LOAD) {
        *a = 0;
        bpf_probe_read_user(a, ((op->target - 1) & 7) + 1, (const void *)operand);
    } else if (op->code < PLAN_JUMP_EQUAL) {
        *a = plan_compute(op->code, *a, operand);
    } else if (plan_jumps(op->code, *a, operand)) {
        run->scratch->position = op->target;
    }
    return 0;
}

/* Returns false if it is a filter, and rejects the call. */
VERIFIED_ONCE int run_plan(uint32_t slot, struct task_state *state, uint32_t start)
{
    struct run run = {state, scratch_at(slot), slot};

    if (!run.scratch || !state)
        return true;
    state->registers[PLAN_STRING_LIMIT] = settings.wants.string_limit;
    state->registers[PLAN_ARRAY_LIMIT] = settings.wants.array_limit;
    state->registers[PLAN_VERBOSE] = settings.wants.verbose;
    run.scratch->position = start;
    run.scratch->rejected = false;
    bpf_loop(PLAN_STEP_LIMIT, step, &run, 0);
    return !run.scratch->rejected;
}
