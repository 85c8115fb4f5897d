/* Runs capture plans and filters: see abi/plan.h. */
#pragma once

#include "abi/plan_step.h"
#include "descriptors.h"
#include "user_pages.h"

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
    state->has_more_faults |= count >= NOTED_FAULTS;
    if (count >= NOTED_FAULTS || chunk->address < PAGE_SIZE)
        return;
    state->faults[count] =
        (struct fault){chunk->address, (uint32_t)length, chunk->kind, chunk->argument};
    state->fault_count++;
}

/* An input that was read at entry is not read again, since anything may have changed it. */
VERIFIED_ONCE int was_missed(const struct task_state *state, uint64_t address)
{
    for (uint32_t i = 0; state && i < NOTED_FAULTS && i < state->fault_count; i++)
        if (state->faults[i].address == address)
            return true;
    return state && state->has_more_faults;
}

VERIFIED_ONCE int is_overwritten(uint32_t slot, const struct chunk *chunk)
{
    const struct scratch *scratch = scratch_at(slot);

    return scratch && chunk && plan_outputs_touch(&scratch->outputs, chunk);
}

/* Its length, or less than 0. Older kernels count the NUL of every string but the empty one. */
INLINE long read_user_string(void *to, uint32_t room, const void *address)
{
    return (bpf_probe_read_user_str(to, room, address) ?: 1) - 1;
}

/* Returns the length, which for a longer string is above `limit`; or less than 0. */
INLINE long fill_chunk(struct chunk *chunk, bool is_string, uint64_t address, uint64_t limit)
{
    if (is_string)
        return read_user_string(chunk + 1, (uint32_t)limit + 2, (const void *)address);
    return bpf_probe_read_user(chunk + 1, (uint32_t)limit, (const void *)address) ?: (long)limit;
}

/* `tag` is the chunk's kind, and above it the argument. Returns the first byte. */
VERIFIED_ONCE int add_memory(uint32_t slot, struct task_state *state, uint32_t tag,
                             uint64_t address, uint64_t limit)
{
    struct scratch *scratch = scratch_at(slot);
    struct chunk *chunk = scratch ? begin_chunk(scratch, (uint8_t)tag, address) : NULL;
    bool is_string = (uint8_t)tag == CHUNK_STRING;

    if (!chunk || !state)
        return 0;
    chunk->argument = (uint8_t)(tag >> 8);
    PIN(limit);
    if (limit > settings.chunk_limit - 8) {
        limit = settings.chunk_limit - 8;
        chunk->status = is_string ? CHUNK_COMPLETE : CHUNK_CUT;
    }

    long copied = fill_chunk(chunk, is_string, address, limit);
    uint64_t length = (uint64_t)copied;

    if (copied < 0) {
        length = readable_length(slot, address, (uint32_t)limit + is_string);
        PIN(length);
        if (length > settings.chunk_limit ||
            bpf_probe_read_user(chunk + 1, (uint32_t)length, (const void *)address) < 0)
            length = 0;
        chunk->status = CHUNK_FAULTED;
    }
    if (length > limit) {
        length = limit;
        chunk->status = CHUNK_CUT;
    }
    chunk->length = (uint32_t)length;
    if (scratch->outputs.count && is_overwritten(slot, chunk))
        return 0;
    end_chunk(scratch, chunk, length);
    if (chunk->status == CHUNK_FAULTED && scratch->is_retry)
        add_origin(slot, address + length, (uint32_t)(limit - length));
    else if (chunk->status == CHUNK_FAULTED && scratch->chunk_phase == PHASE_ENTRY)
        note_fault(state, chunk, limit);
    return *(const uint8_t *)(chunk + 1);
}

struct run {
    struct task_state *state;
    struct scratch *scratch;
    uint32_t slot;
};

INLINE bool wants_descriptor(struct scratch *scratch, const struct plan_op *op, int32_t fd)
{
    if (fd != AT_FDCWD)
        return settings.wants.descriptors || (settings.wants.memory && op->immediate);
    if (!settings.wants.working_directory || scratch->named_directory)
        return false;
    return scratch->named_directory = true;
}

/* The rest of a call on the DNS port copies whole messages. */
INLINE void name_descriptor(uint32_t slot, struct task_state *state, const struct plan_op *op,
                            int32_t fd)
{
    if (add_descriptor(slot, fd, op->flags & PLAN_ARGUMENT_MASK) &&
        settings.wants.string_limit < DNS_COPY) {
        state->is_on_dns_port = true;
        state->registers[PLAN_STRING_LIMIT] = DNS_COPY;
    }
}

INLINE uint64_t operand_of(const struct plan_op *op, const struct task_state *state,
                           uint64_t string_limit)
{
    uint64_t operand = state->registers[op->b % PLAN_REGISTERS] + op->immediate;

    return op->flags & PLAN_IS_CAPPED && operand > string_limit ? string_limit : operand;
}

/* A copy that one chunk cannot hold takes one step for each. Returns the first byte. */
INLINE int copy_piece(const struct run *run, const struct plan_op *op, uint64_t a, uint64_t length)
{
    struct scratch *scratch = run->scratch;
    uint32_t done = scratch->copied, piece = settings.chunk_limit - 8;
    uint32_t kind = op->code == PLAN_COPY ? CHUNK_MEMORY : CHUNK_STRING;

    length -= done;
    if (scratch->streamed + scratch->used > PLAN_COPY_BUDGET && length > PLAN_SHORT_COPY)
        length = PLAN_SHORT_COPY;
    scratch->copied = 0;
    if (length > piece) {
        scratch->copied = done + piece;
        scratch->position--;
    }
    if (scratch->is_retry && !was_missed(run->state, a + done))
        return 0;
    return add_memory(run->slot, run->state, (uint32_t)(op->flags & PLAN_ARGUMENT_MASK) << 8 | kind,
                      a + done, length);
}

INLINE void capture(const struct run *run, const struct plan_op *op, uint64_t a, uint64_t operand)
{
    struct scratch *scratch = run->scratch;
    bool is_path = op->code == PLAN_PATH;

    if (op->code != PLAN_DESCRIPTOR) {
        if (!a || !(is_path ? settings.wants.paths : settings.wants.memory) ||
            (op->code == PLAN_COPY && !operand))
            return;
        if ((copy_piece(run, op, a, is_path ? PLAN_PATH_LIMIT : operand) == '/' || !is_path) &&
            !scratch->mapped_file)
            return;
        a = (uint64_t)(scratch->mapped_file ? -1 : AT_FDCWD);
    }
    /* After the call, a descriptor or the working directory may be another. */
    if (scratch->is_retry ? scratch->mapped_file : wants_descriptor(scratch, op, (int32_t)a))
        name_descriptor(run->slot, run->state, op, (int32_t)a);
    scratch->mapped_file = 0;
}

/*
 * For a full record. Returns whether the plan can go on: a RECORD_CALL_DATA is sent and begun
 * again, but an enter or an exit is its caller's to send.
 */
VERIFIED_ONCE int make_room(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return false;
    if (!scratch->streamed) {
        scratch->resume_at = scratch->position - 1;
        return false;
    }

    bool was_sent = send_to_ring(slot, MAY_DROP);

    scratch->streamed += scratch->used;
    scratch->used = scratch->data_start;
    return was_sent && scratch->streamed < RECORD_MAX_SIZE;
}

INLINE const struct plan_op *operation_at(uint32_t position)
{
    return bpf_map_lookup_elem(&operations, &position);
}

static long step(__attribute__((unused)) uint32_t index, struct run *run)
{
    const struct plan_op *op = operation_at(run->scratch->position++);

    if (!op || op->code <= PLAN_REJECT) {
        run->scratch->rejected = op && op->code == PLAN_REJECT;
        return 1;
    }

    uint64_t *a = &run->state->registers[op->a % PLAN_REGISTERS];
    uint64_t operand = operand_of(op, run->state, run->state->registers[PLAN_STRING_LIMIT]);

    if (op->code == PLAN_IS_NETLINK) {
        *a = settings.wants.memory && is_netlink_socket((int32_t)operand);
        if (*a && !settings.wants.descriptors && !run->scratch->is_retry)
            add_descriptor(run->slot, (int32_t)operand, 0);
    } else if (op->code == PLAN_OUTPUT) {
        plan_outputs_add(&run->scratch->outputs, *a, operand);
    } else if (op->code > PLAN_LOAD) {
        if (run->scratch->used > settings.plan_limit && !make_room(run->slot))
            return 1;
        capture(run, op, *a, operand);
        return op->flags & PLAN_IS_LAST && !run->scratch->copied ? 1 : 0;
    } else if (op->code == PLAN_LOAD) {
        *a = 0;
        if (bpf_probe_read_user(a, ((op->target - 1) & 7) + 1, (const void *)operand) < 0)
            run->state->has_more_faults = true;
    } else if (op->code < PLAN_JUMP_EQUAL) {
        *a = plan_compute(op->code, *a, operand);
    } else if (plan_jumps(op->code, *a, operand)) {
        run->scratch->position = op->target;
    }
    return 0;
}

INLINE uint64_t rule_index(int32_t number)
{
    uint64_t index = (uint32_t)number;

    PIN(index);
    return index < RULE_NUMBERS ? index : RULE_NUMBERS;
}

INLINE const struct call_rule *rule_of(uint32_t compat, int32_t number)
{
    return &tables.rules[compat & 1][rule_index(number)];
}

INLINE uint64_t string_limit_of(const struct task_state *state)
{
    if (settings.wants.whole_arguments && settings.wants.string_limit < WHOLE_ARGUMENT_LIMIT &&
        rule_of(state->rule_abi, state->number)->flags & RULE_EXECUTES)
        return WHOLE_ARGUMENT_LIMIT;
    return settings.wants.string_limit < DNS_COPY && state->is_on_dns_port
               ? DNS_COPY
               : settings.wants.string_limit;
}

/* Returns false if it is a filter, and rejects the call. */
VERIFIED_ONCE int run_plan(uint32_t slot, struct task_state *state, uint32_t start)
{
    struct run run = {state, scratch_at(slot), slot};

    if (!run.scratch || !state)
        return true;
    state->registers[PLAN_STRING_LIMIT] = string_limit_of(state);
    state->registers[PLAN_ARRAY_LIMIT] = settings.wants.array_limit;
    state->registers[PLAN_VERBOSE] = settings.wants.verbose;
    run.scratch->position = start;
    run.scratch->rejected = false;
    bpf_loop(PLAN_STEP_LIMIT, step, &run, 0);
    return !run.scratch->rejected;
}

/* Returns where the plan goes on. */
VERIFIED_ONCE uint32_t begin_call_data(uint32_t slot, struct task_state *state, uint64_t time)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch || !state)
        return 0;

    struct record *header = record_of(scratch);

    scratch->streamed = scratch->used;
    scratch->used = sizeof(*header);
    fill_header(header, RECORD_CALL_DATA, state, bpf_get_current_task_btf(), slot / SCRATCH_SLOTS);
    header->time = time;
    header->flags = scratch->is_retry ? DATA_OF_RETRY : 0;
    if (settings.requests && state->request) {
        header->flags = RECORD_KEYED;
        header->comm[0] = '\0';
        *(struct chunk *)(header + 1) = (struct chunk){
            CHUNK_OPERATION, .argument = OPERATION_REQUEST, .address = state->request};
        scratch->used += sizeof(struct chunk);
    }
    scratch->data_start = scratch->used;
    return scratch->resume_at;
}

/*
 * Runs the plan from `resume_at` on, for as many RECORD_CALL_DATA as it fills. It is inline because
 * older kernels allow only 8 nested calls, and naming a descriptor takes most of them.
 */
INLINE void send_call_data(const struct scratch *scratch, uint32_t slot, struct task_state *state,
                           uint64_t time)
{
    run_plan(slot, state, begin_call_data(slot, state, time));
    if (scratch->used != scratch->data_start)
        send_to_ring(slot, MUST_SEND);
}
