/* A sample's callchain, registers and stack, as chunks. */
#include "abi/table.h"
#include "source/perf/translate.h"

enum {
    NONE = -1,
    IP = -2,
    X86_REGISTERS = 24,
    ARM64_IP = 32,
    KERNEL_FRAME_LIMIT = 127, /* the default of kernel.perf_event_max_stack */
};

/* DWARF numbers, in perf's order: ax bx cx dx si di bp sp ip, flags and segments, r8 to r15. */
static const int16_t x86_64_numbers[X86_REGISTERS] = {
    0,    3,    2,    1,    4, 5, 6,  7,  IP, NONE, NONE, NONE,
    NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15,
};
static const int16_t i386_numbers[] = {0, 3, 1, 2, 6, 7, 5, 4, IP};
static const uint8_t stack_pointers[ABI_COUNT] = {
    [ABI_X86_64] = 7, [ABI_I386] = 4, [ABI_AARCH64] = 31};

uint64_t perf_unwinding_registers(void)
{
    return ABI_NATIVE == ABI_AARCH64 ? (UINT64_C(2) << ARM64_IP) - 1 : 0xff01ff;
}

static int dwarf_number(enum abi abi, unsigned index)
{
    if (abi == ABI_X86_64 && index < ARRAY_SIZE(x86_64_numbers))
        return x86_64_numbers[index];
    if (abi == ABI_I386 && index < ARRAY_SIZE(i386_numbers))
        return i386_numbers[index];
    if (abi == ABI_AARCH64 && index <= ARM64_IP)
        return index == ARM64_IP ? IP : (int)index;
    return NONE;
}

enum abi perf_sample_abi(const struct perf_origin *origin, const struct perf_sample *sample)
{
    if (sample->register_abi != PERF_SAMPLE_REGS_ABI_32)
        return origin->abi;
    return origin->abi == ABI_X86_64 || origin->abi == ABI_I386 ? ABI_I386 : ABI_OTHER;
}

void perf_read_registers(const struct perf_origin *origin, const struct perf_sample *sample,
                         struct user_registers *registers)
{
    const uint64_t *next = sample->registers;

    *registers = (struct user_registers){.abi = perf_sample_abi(origin, sample)};
    for (uint64_t left = origin->attr.sample_regs_user; left && next; left &= left - 1) {
        int number = dwarf_number(registers->abi, (unsigned)__builtin_ctzll(left));
        uint64_t value = registers->abi == ABI_I386 ? (uint32_t)*next : *next;

        next++;
        if (number == IP) {
            registers->ip = value;
        } else if (number != NONE) {
            registers->values[number] = value;
            registers->known |= 1U << number;
        }
    }
}

static void add_stack_copy(struct text *buffer, const struct perf_origin *origin,
                           const struct perf_sample *sample)
{
    struct user_registers registers;

    perf_read_registers(origin, sample, &registers);
    if (registers.abi == ABI_OTHER)
        return;

    struct chunk stack = {
        .kind = CHUNK_USER_STACK,
        .status = sample->stack_is_cut ? CHUNK_CUT : CHUNK_COMPLETE,
        .length = (uint32_t)sample->stack_size,
        .address = registers.values[stack_pointers[registers.abi]],
    };

    record_add_chunk(buffer,
                     (struct chunk){.kind = CHUNK_USER_REGISTERS, .length = sizeof(registers)},
                     &registers);
    record_add_chunk(buffer, stack, sample->stack);
}

/* The kernel marks where each context starts with a number that is no address. */
static void add_callchains(struct text *buffer, const struct perf_origin *origin,
                           const struct perf_sample *sample)
{
    const uint64_t *chain = sample->callchain;
    size_t limit = origin->attr.sample_max_stack ?: KERNEL_FRAME_LIMIT;
    uint64_t context = PERF_CONTEXT_USER;
    size_t frames = 0;

    for (size_t start = 0, end = 0; start < sample->callchain_length; start = end + 1) {
        for (end = start; end < sample->callchain_length && chain[end] < PERF_CONTEXT_MAX;)
            end++;
        frames += end - start;

        struct chunk chunk = {
            .kind = context == PERF_CONTEXT_KERNEL ? CHUNK_KERNEL_CALLCHAIN : CHUNK_USER_CALLCHAIN,
            .status = frames >= limit ? CHUNK_CUT : CHUNK_COMPLETE,
            .length = (uint32_t)((end - start) * sizeof(*chain)),
            .address = context == PERF_CONTEXT_KERNEL ? sample->link_register : 0,
        };

        if (end > start && (context == PERF_CONTEXT_KERNEL || context == PERF_CONTEXT_USER))
            record_add_chunk(buffer, chunk, chain + start);
        if (end < sample->callchain_length)
            context = chain[end];
    }
}

void perf_add_stack(struct text *buffer, const struct perf_origin *origin,
                    const struct perf_sample *sample)
{
    size_t before = buffer->length;

    if (sample->callchain)
        add_callchains(buffer, origin, sample);
    if (sample->registers && origin->attr.sample_type & PERF_SAMPLE_STACK_USER)
        add_stack_copy(buffer, origin, sample);
    if (origin->stack_depth && buffer->length > before)
        record_add_chunk(buffer,
                         (struct chunk){.kind = CHUNK_STACK_DEPTH, .address = origin->stack_depth},
                         NULL);
}
