/* The hand-written decoders for processes, their credentials and their scheduling. */
#include <linux/audit.h>
#include <linux/filter.h>
#include <sys/wait.h>

#include "abi/table.h"
#include "decode/decoding.h"

enum {
    EXIT_SIGNAL_BITS = 0xff,
    SYSCALL_STOP_BIT = 0x80,
    EVENT_SHIFT = 16,
    IO_CLASS_SHIFT = 13,
    X32_SYSCALL_BIT = 0x40000000,
    FIRST_DEBUG_WORD_32 = 63, /* in struct user */
    FIRST_DEBUG_WORD_64 = 106,
};

/* Gives room for `more` names after those that the value has. */
static const struct constant **widen_constants(struct decoding *decoding, struct value *value,
                                               size_t more)
{
    const struct constant **names =
        arena_alloc(&decoding->arena, (value->count + more) * sizeof(*names));

    for (uint32_t i = 0; i < value->count; i++)
        names[i] = value->constants[i];
    value->constants = names;
    return names;
}

/* The low byte of clone's flags is the signal that tells the parent of the child's end. */
DECODER(with_exit_signal)
{
    const struct constant *signal = constant_set_choose(
        constant_set_find(decoding->abi, "signal_names"), value->raw & EXIT_SIGNAL_BITS);

    if (signal) {
        const struct constant **names = widen_constants(decoding, value, 1);

        names[value->count++] = signal;
        value->unnamed &= ~(uint64_t)EXIT_SIGNAL_BITS;
    }
    return value;
}

static void add_number(struct decoding *decoding, struct value *parent, const char *name,
                       enum value_kind kind, uint64_t number)
{
    value_append(parent, name, decoding_value(decoding, kind, number));
}

/* The value's `raw` is the whole status, and `unnamed` the bits that no field shows. */
DECODER(wait_status)
{
    struct value *fields = decoding_value(decoding, VALUE_STRUCT, value->raw);
    uint32_t status = (uint32_t)value->raw, told;

    if (WIFSTOPPED(status)) {
        add_number(decoding, fields, "stopped", VALUE_SIGNAL, WSTOPSIG(status) % SYSCALL_STOP_BIT);
        if (WSTOPSIG(status) & SYSCALL_STOP_BIT)
            add_number(decoding, fields, "in_syscall", VALUE_UNSIGNED, 1);
        told = 0xffff;
    } else if (WIFSIGNALED(status)) {
        add_number(decoding, fields, "killed", VALUE_SIGNAL, WTERMSIG(status));
        if (WCOREDUMP(status))
            add_number(decoding, fields, "core_dumped", VALUE_UNSIGNED, 1);
        told = 0xff;
    } else if (WIFEXITED(status)) {
        add_number(decoding, fields, "exited", VALUE_UNSIGNED, WEXITSTATUS(status));
        told = 0xff00;
    } else if (WIFCONTINUED(status)) {
        add_number(decoding, fields, "continued", VALUE_UNSIGNED, 1);
        told = 0xffff;
    } else {
        value->kind = VALUE_HEX;
        return value;
    }
    if (status >> EVENT_SHIFT)
        value_append(fields, "event",
                     decode_number_as(decoding, "ptrace_event", status >> EVENT_SHIFT));
    fields->unnamed = status & 0xffff & ~told;
    fields->form = FORM_wait_status;
    return fields;
}

/* Bit N stands for the capability whose number is N. */
DECODER(capability_set)
{
    const struct constant_set *known = constant_set_find(decoding->abi, "capability");
    const struct constant **names =
        widen_constants(decoding, value, (size_t)__builtin_popcountll(value->raw));

    for (uint64_t bits = value->raw; bits; bits &= bits - 1) {
        const struct constant *name = constant_set_choose(known, (uint64_t)__builtin_ctzll(bits));

        if (name)
            names[value->count++] = name;
        else
            value->unnamed |= bits & -bits;
    }
    value->kind = VALUE_CONSTANTS;
    value->flags |= VALUE_IS_FLAGS;
    value->family = known->family;
    return value;
}

/* The value's `raw` is the size of the mask in bytes. */
DECODER(cpu_set)
{
    struct value *cpus = decoding_value(decoding, VALUE_ARRAY, value->count);
    struct value **end = &cpus->children;

    for (uint32_t i = 0; i < value->count; i++) {
        for (unsigned bits = value->bytes[i]; bits; bits &= bits - 1) {
            *end = decoding_value(decoding, VALUE_UNSIGNED, 8 * i + (unsigned)__builtin_ctz(bits));
            end = &(*end)->next;
            cpus->count++;
        }
    }
    cpus->flags = value->flags & VALUE_CUT;
    return cpus;
}

DECODER(io_priority)
{
    struct value *fields = decoding_value(decoding, VALUE_STRUCT, value->raw);

    if (!value_append(
            fields, "class",
            decode_number_as(decoding, "io_class", (uint32_t)value->raw >> IO_CLASS_SHIFT)))
        return value;
    fields->form = FORM_io_priority;
    add_number(decoding, fields, "level", VALUE_UNSIGNED, value->raw % (1 << IO_CLASS_SHIFT));
    return fields;
}

/* Decodes a struct that may go on with fields that are not known. */
DECODER(cut_if)
{
    if (operands[0])
        value->flags |= VALUE_CUT;
    return value;
}

DECODER(ignored_if)
{
    value->flags |= operands[0] ? VALUE_IGNORED : 0;
    return value;
}

DECODER(ignored_if_zero)
{
    value->flags |= value->raw ? 0 : VALUE_IGNORED;
    return value;
}

DECODER(left_out)
{
    return NULL;
}

/* A descriptor of the process that the operand names. strace names it; weft can if it is its own.
 */
DECODER(foreign_descriptor)
{
    const struct task *task = decoding->task;
    uint64_t pid = operands[0];

    if (!decoding->options.for_strace || !task ||
        (task->depth ? pid != task_own_id(task)->pid && pid != task_own_id(task)->tid
                     : pid != task->process->pid && pid != task->tid))
        value->kind = VALUE_SIGNED;
    return value;
}

/* Another process's descriptor, whose name strace shows, and of which the result is a copy. */
DECODER(copied_descriptor)
{
    enum chunk_phase phase = decoding->phase;

    if (!decoding->options.for_strace || !decoding->has_returned || decoding->result < 0)
        return value;
    decoding->phase = PHASE_EXIT;
    value->descriptor = decoding_descriptor(decoding, (int32_t)decoding->result)->descriptor;
    value->kind = VALUE_DESCRIPTOR;
    decoding->phase = phase;
    return value;
}

/* An offset in ptrace's user area, which starts with the registers. */
DECODER(user_offset)
{
    static const char debug_registers[][4] = {"dr0", "dr1", "dr2", "dr3",
                                              "dr4", "dr5", "dr6", "dr7"};
    static const uint8_t zeros[256];
    uint64_t index = value->raw / decoding->word_size;
    uint64_t debug_index =
        index - (decoding->abi == ABI_I386 ? FIRST_DEBUG_WORD_32 : FIRST_DEBUG_WORD_64);
    const struct value *registers =
        decode_bytes_as(decoding, "general_registers", zeros, sizeof(zeros));
    const struct value *field = registers ? registers->children : NULL;

    for (; field && index; index--)
        field = field->next;
    if ((field || debug_index < ARRAY_SIZE(debug_registers)) && !(value->raw % decoding->word_size))
        decoding_give_name(decoding, value, field ? field->name : debug_registers[debug_index]);
    return value;
}

/* A syscall number, which is named if the operand is an AUDIT_ARCH whose syscalls are described. */
DECODER(syscall_number)
{
    enum abi abi = operands[0] == AUDIT_ARCH_X86_64    ? ABI_X86_64
                   : operands[0] == AUDIT_ARCH_I386    ? ABI_I386
                   : operands[0] == AUDIT_ARCH_AARCH64 ? ABI_AARCH64
                                                       : ABI_OTHER;
    uint64_t number = value->raw & ~(abi == ABI_X86_64 ? (uint64_t)X32_SYSCALL_BIT : 0);
    const struct syscall *syscall =
        number < SYSCALL_NUMBERS ? syscall_find(abi, (int32_t)number) : NULL;

    /* strace knows the syscalls of its own processor only. */
    if (!syscall ||
        (decoding->options.for_strace && (abi == ABI_AARCH64) != (decoding->abi == ABI_AARCH64)))
        return value;
    decoding_give_name(decoding, value, syscall->name);
    value->form =
        abi == decoding->abi && number == value->raw ? FORM_own_syscall : FORM_foreign_syscall;
    return value;
}

/* A socket filter reaches other layers of a packet, and facts about it, at negative offsets. */
DECODER(packet_offset)
{
    int32_t offset = (int32_t)value->raw;

    if (offset >= 0 || offset < SKF_LL_OFF)
        return value;

    int32_t area = offset >= SKF_AD_OFF    ? SKF_AD_OFF
                   : offset >= SKF_NET_OFF ? SKF_NET_OFF
                                           : SKF_LL_OFF;
    struct value *parts = decoding_value(decoding, VALUE_STRUCT, value->raw);

    value->raw = (uint64_t)(offset - area);
    value_append(parts, "area", decode_number_as(decoding, "packet_area", (uint64_t)area));
    value_append(parts, "offset",
                 area == SKF_AD_OFF ? decode_number_as(decoding, "packet_property", value->raw)
                                    : value);
    parts->form = FORM_packet_offset;
    return parts;
}

/* The operand says whether the number is an error. */
DECODER(call_result)
{
    if (!operands[0] || !errno_name(syscall_error((int64_t)value->raw)))
        return value;

    struct value *error = decode_number_as(decoding, "errno", -value->raw);

    error->form = FORM_negated;
    return error->count ? error : value;
}
